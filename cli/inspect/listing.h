// Instructions beside the rules that hold at them.
#ifndef UNSPOOL_CLI_INSPECT_LISTING_H_
#define UNSPOOL_CLI_INSPECT_LISTING_H_

#include <string>
#include <vector>

#include "cli/inspect/declared_rules.h"

namespace unspool::cli {

// How a walk leaves a frame at some address.
enum class Method : uint8_t {
  kFramePointer,
  kTable,
  kFullCfi,
  kAnalysis,
  kMalformedCfi
};
inline constexpr int kMethodCount = 5;

Method MethodOf(const DeclaredRules::Rule* rule);
const char* NameOf(Method method);

// The CFA as base + offset or, as in realigned frames, [base + offset] +
// addend.
struct CfaFormula {
  // Empty for any other shape.
  static std::optional<CfaFormula> Of(const DeclaredRules::Rule& rule);

  // "rsp+16".
  std::string Text() const;
  bool operator==(const CfaFormula&) const = default;

  uint8_t base;
  uint64_t offset;
  std::optional<uint64_t> addend = std::nullopt;
};

// "[CFA-16]".
std::string DescribeRule(cfi::RuleKind kind, int32_t operand);
// "ra" for the return address.
std::string RegisterName(uint8_t number);

// The size of the instruction there, or 1 if there is none.
uint64_t InstructionSize(Binary& binary, uint64_t address);

struct ListedInstruction {
  uint64_t address;
  uint64_t end;
  std::string text;
  Method method;
  std::string rule;
};

ListedInstruction ListInstruction(Binary& binary, const DeclaredRules& rules,
                                  uint64_t address);

// A line for each, with a mark at the instruction at `marked`.
std::string FormatListing(const std::vector<ListedInstruction>& listing,
                          uint64_t marked);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INSPECT_LISTING_H_
