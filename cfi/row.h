// A row of the CFI table: how to get the caller's registers at one address.
// Signal-safe.
#ifndef UNSPOOL_CFI_ROW_H_
#define UNSPOOL_CFI_ROW_H_

#include <cstdint>

#include "base/memory/byte_cursor.h"
#include "base/memory/byte_source.h"
#include "cfi/cpu.h"

namespace unspool::cfi {

enum class CfaKind : uint8_t { kUndefined, kRegisterOffset, kExpression };

// Where the caller's value of a register is. The comments give the operand.
enum class RuleKind : uint8_t {
  kSameValue,
  kUndefined,
  kAtOffset,      // from the CFA
  kIsOffset,      // from the CFA
  kInRegister,    // its number
  kAtExpression,  // see ExpressionAt
  kIsExpression,  // see ExpressionAt
};

// Stands for any register that is not tracked.
inline constexpr uint8_t kUntrackedRegister = cpu::kRegisterCount;

// Parallel arrays keep it small: a capture holds ten of these on its stack.
struct Row {
  int64_t cfa_offset = 0;
  uint32_t cfa_expression = 0;
  int32_t operands[cpu::kRegisterCount] = {};
  RuleKind kinds[cpu::kRegisterCount] = {};
  CfaKind cfa_kind = CfaKind::kUndefined;
  uint8_t cfa_register = 0;
  uint8_t return_address_register = cpu::kPcRegister;
  // The caller was interrupted, so its pc is not a return address.
  bool is_signal_frame = false;

  bool operator==(const Row&) const = default;

  // The caller's sp is the CFA by default, but Go's CFI has an explicit rule
  // for it.
  bool sp_is_cfa() const {
    return kinds[cpu::kSpRegister] == RuleKind::kSameValue ||
           (kinds[cpu::kSpRegister] == RuleKind::kIsOffset &&
            operands[cpu::kSpRegister] == 0);
  }

  bool is_root() const {
    return kinds[return_address_register] == RuleKind::kUndefined;
  }
};

// A row names an expression by the offset of its length field in `section`.
inline ByteCursor ExpressionAt(ByteSource& section, uint32_t offset) {
  ByteCursor cursor(section, section.range());
  cursor.Skip(offset);
  const AddressRange code = cursor.Skip(cursor.ReadUleb128());
  return cursor.ok() ? ByteCursor(section, code) : cursor;
}

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_ROW_H_
