// The CFI rows of a file as libdwarf reads them.
#ifndef UNSPOOL_TESTS_CFI_LIBDWARF_ROWS_H_
#define UNSPOOL_TESTS_CFI_LIBDWARF_ROWS_H_

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/address_range.h"

namespace unspool::test {

// In the order of cfi::RuleKind.
enum class PlainKind : uint8_t {
  kSameValue,
  kUndefined,
  kAtOffset,
  kIsOffset,
  kInRegister,
  kAtExpression,
  kIsExpression
};

// A rule in words of our own, with an expression spelled out as its bytes.
struct PlainRule {
  PlainKind kind = PlainKind::kSameValue;
  int64_t operand = 0;
  std::string expression = {};

  bool operator==(const PlainRule&) const = default;
};

struct PlainRow {
  // Empty if the CFA is cfa_register + cfa_offset.
  std::string cfa_expression;
  uint64_t cfa_register = 0;
  int64_t cfa_offset = 0;
  // Of the general registers.
  std::vector<PlainRule> rules;
  bool is_signal_frame = false;

  bool operator==(const PlainRow&) const = default;
};

// Visits each row of .eh_frame, or else of .debug_frame, with the file's
// addresses. Throws on an error.
void ForEachLibdwarfRow(
    const std::string& path, size_t register_count,
    const std::function<void(AddressRange code, const PlainRow& row)>& visit);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_CFI_LIBDWARF_ROWS_H_
