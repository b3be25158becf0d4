#include "cli/inspect/listing.h"

#include "absl/strings/str_format.h"
#include "analysis/analysis.h"
#include "analysis/disassembly.h"
#include "analysis/x86_64/instruction.h"
#include "cfi/dwarf.h"

namespace unspool::cli {
namespace {

// Leaves out registers that are unchanged, and in an inferred row those that no
// caller relies on.
std::string DescribeRow(const DeclaredRules::Rule& rule, bool is_inferred) {
  const cfi::Row& row = rule.row;
  if (row.is_root()) return "the outermost frame";
  if (row.is_signal_frame) return "a signal frame";
  const std::optional<CfaFormula> cfa = CfaFormula::Of(rule);
  std::string text =
      "CFA=" + (cfa                                         ? cfa->Text()
                : row.cfa_kind == cfi::CfaKind::kExpression ? "(expression)"
                                                            : "undefined");
  for (uint8_t number = 0; number < cpu::kRegisterCount; ++number) {
    const cfi::RuleKind kind = row.kinds[number];
    const bool is_usual =
        kind == cfi::RuleKind::kSameValue ||
        (is_inferred && kind == cfi::RuleKind::kUndefined) ||
        (number == cpu::kPcRegister && kind == cfi::RuleKind::kAtOffset &&
         row.operands[number] == -8);
    if (!is_usual)
      text += " " + RegisterName(number) + "=" +
              DescribeRule(kind, row.operands[number]);
  }
  return text;
}

}  // namespace

Method MethodOf(const DeclaredRules::Rule* rule) {
  if (rule == nullptr) return Method::kAnalysis;
  if (rule->section == nullptr) return Method::kMalformedCfi;
  if (rule->compact == cfi::CompactRule::FullCfi()) return Method::kFullCfi;
  return rule->compact == cfi::CompactRule::FrameRecord()
             ? Method::kFramePointer
             : Method::kTable;
}

const char* NameOf(Method method) {
  constexpr const char* kNames[kMethodCount] = {
      "frame pointer", "table", "full CFI", "analysis only", "malformed CFI"};
  return kNames[static_cast<int>(method)];
}

std::string RegisterName(uint8_t number) {
  if (number == cpu::kPcRegister) return "ra";
  return number < cpu::kRegisterCount ? cpu::kRegisterNames[number]
                                      : "(a vector register)";
}

std::optional<CfaFormula> CfaFormula::Of(const DeclaredRules::Rule& rule) {
  const cfi::Row& row = rule.row;
  if (row.cfa_kind == cfi::CfaKind::kUndefined) return std::nullopt;
  CfaFormula formula = {row.cfa_register,
                        static_cast<uint64_t>(row.cfa_offset)};
  if (row.cfa_kind == cfi::CfaKind::kExpression) {
    ByteCursor code =
        cfi::ExpressionAt(rule.section->bytes(), row.cfa_expression);
    formula.base = code.Read<uint8_t>() - cfi::kOpBreg0;
    formula.offset = code.ReadSleb128();
    if (code.Read<uint8_t>() != cfi::kOpDeref) return std::nullopt;
    if (!code.at_end() && code.Read<uint8_t>() != cfi::kOpPlusUconst)
      return std::nullopt;
    formula.addend = code.at_end() ? 0 : code.ReadUleb128();
    if (!code.ok() || !code.at_end()) return std::nullopt;
  }
  return formula.base < cpu::kGeneralRegisterCount ? std::optional(formula)
                                                   : std::nullopt;
}

std::string CfaFormula::Text() const {
  const std::string sum = absl::StrFormat("%s%+d", RegisterName(base),
                                          static_cast<int64_t>(offset));
  return addend ? absl::StrFormat("[%s]%+d", sum, static_cast<int64_t>(*addend))
                : sum;
}

std::string DescribeRule(cfi::RuleKind kind, int32_t operand) {
  switch (kind) {
    case cfi::RuleKind::kSameValue:
      return "unchanged";
    case cfi::RuleKind::kUndefined:
      return "undefined";
    case cfi::RuleKind::kAtOffset:
      return absl::StrFormat("[CFA%+d]", operand);
    case cfi::RuleKind::kIsOffset:
      return absl::StrFormat("CFA%+d", operand);
    case cfi::RuleKind::kInRegister:
      return RegisterName(operand);
    case cfi::RuleKind::kAtExpression:
      return "[expression]";
    default:
      return "(expression)";
  }
}

uint64_t InstructionSize(Binary& binary, uint64_t address) {
  const uint64_t next = cpu::Decode(binary.memory(), address).next;
  return next > address ? next - address : 1;
}

ListedInstruction ListInstruction(Binary& binary, const DeclaredRules& rules,
                                  uint64_t address) {
  const auto decoded = cfi::Disassemble(
      binary.BytesAt(address).substr(0, cfi::kMaxInstructionSize), address);
  const DeclaredRules::Rule* rule = rules.At(address);
  ListedInstruction listed = {address, address + (decoded ? decoded->size : 1),
                              decoded ? decoded->text : "(not an instruction)",
                              MethodOf(rule), "no rule"};
  if (cfi::Row row;
      rule == nullptr &&
      InferRow(binary.memory(), {address}, &row) != cfi::Inference::kNone) {
    listed.rule = DescribeRow({row, cfi::CompactRule::None(), nullptr}, true);
  } else if (rule != nullptr && rule->section != nullptr) {
    listed.rule = DescribeRow(*rule, false);
  }
  return listed;
}

std::string FormatListing(const std::vector<ListedInstruction>& listing,
                          uint64_t marked) {
  size_t width = 0;
  for (const ListedInstruction& line : listing)
    width = std::max(width, std::min<size_t>(line.text.size(), 36));
  std::string text;
  const ListedInstruction* previous = nullptr;
  for (const ListedInstruction& line : listing) {
    const bool is_new = previous == nullptr ||
                        previous->method != line.method ||
                        previous->rule != line.rule;
    if (previous != nullptr && previous->end != line.address)
      text += "   ...\n";
    absl::StrAppendFormat(&text, "%s 0x%x  ",
                          line.address == marked ? "=>" : "  ", line.address);
    text += is_new ? absl::StrFormat("%-*s  %-13s  %s\n", width, line.text,
                                     NameOf(line.method), line.rule)
                   : line.text + "\n";
    previous = &line;
  }
  return text;
}

}  // namespace unspool::cli
