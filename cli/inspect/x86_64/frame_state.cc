#include "cli/inspect/x86_64/frame_state.h"

#include <algorithm>

#include "cli/inspect/listing.h"

namespace unspool::cli {
namespace {

using cfi::RuleKind;
using cpu::Value;

constexpr uint8_t kSubjects[] = {cpu::kRip, cpu::kRbp, cpu::kRbx, cpu::kR12,
                                 cpu::kR13, cpu::kR14, cpu::kR15};

// On entry, sp is a word below the CFA.
Value FromCfa(uint64_t offset) {
  return Value::Of(Value::kSum, offset + 8, cpu::kRsp);
}

Value EntryValue(uint8_t number) {
  return number == cpu::kRip ? Value::Of(Value::kSlot, 0, cpu::kRsp)
                             : Value::Of(Value::kSum, 0, number);
}

bool IsSame(Value a, Value b) {
  return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

}  // namespace

FrameState::FrameState(const DeclaredRules::Rule& rule) {
  // A new machine is as at a function's entry.
  if (rule.compact == cfi::CompactRule::FromFrameSize(0, 0) &&
      std::ranges::count(rule.row.kinds, RuleKind::kSameValue) ==
          cpu::kGeneralRegisterCount)
    return;
  for (uint8_t number = 0; number < cpu::kGeneralRegisterCount; ++number)
    machine_.Set(number, Value::Of(Value::kPointer));
  for (const uint8_t number : kSubjects) Trust(rule.row, number);
  const auto formula = CfaFormula::Of(rule);
  if (formula && !formula->addend)
    machine_.Set(formula->base, FromCfa(-formula->offset));
}

void FrameState::Execute(const cpu::Instruction& instruction) {
  machine_.Execute(instruction);
  // A callee may have a convention of its own.
  written_ = instruction.operation == cpu::Operation::kCall
                 ? 0
                 : instruction.written_registers;
}

void FrameState::Trust(const cfi::Row& row, uint8_t number) {
  const int32_t operand = row.operands[number];
  if (row.kinds[number] == RuleKind::kAtOffset) {
    if (number != cpu::kRip || operand != -8)
      machine_.Store(FromCfa(operand), EntryValue(number), false);
  } else if (row.kinds[number] == RuleKind::kSameValue && number != cpu::kRip) {
    machine_.Set(number, EntryValue(number));
  } else if (row.kinds[number] == RuleKind::kInRegister &&
             operand < cpu::kGeneralRegisterCount) {
    machine_.Set(operand, EntryValue(number));
  }
}

std::string FrameState::ComputedCfa(uint8_t preferred) const {
  for (const uint8_t number :
       {preferred, uint8_t{cpu::kRsp}, uint8_t{cpu::kRbp}}) {
    if (const Value value = machine_.Get(number); value.IsSumOf(cpu::kRsp))
      return CfaFormula{number, uint64_t{8} - value.offset}.Text();
  }
  return "no fixed distance from " + RegisterName(preferred);
}

// Empty if the value is lost.
std::string FrameState::ComputedPlace(uint8_t number) const {
  if (number == cpu::kRip) {
    if (IsSame(machine_.Load(FromCfa(-8)), EntryValue(number)))
      return DescribeRule(RuleKind::kAtOffset, -8);
  } else if (const std::optional<int64_t> place = machine_.WhereSaved(number)) {
    return DescribeRule(RuleKind::kAtOffset, *place - 8);
  } else if (IsSame(machine_.Get(number), EntryValue(number))) {
    return DescribeRule(RuleKind::kSameValue, 0);
  }
  for (uint8_t other = 0; other < cpu::kGeneralRegisterCount; ++other) {
    if (IsSame(machine_.Get(other), EntryValue(number)))
      return RegisterName(other);
  }
  return "";
}

Verdict FrameState::JudgeCfa(const DeclaredRules::Rule& rule,
                             const cpu::Instruction& next,
                             std::string* computed) {
  const std::optional<CfaFormula> formula = CfaFormula::Of(rule);
  if (!formula) return Verdict::kUndecided;
  const Value base = machine_.Get(formula->base);
  const Value sum =
      Value::Of(base.kind, base.offset + formula->offset, base.base);
  if (formula->addend) {
    const Value loaded = machine_.Load(sum);
    if (!loaded.IsSumOf(cpu::kRsp)) return Verdict::kUndecided;
    *computed =
        CfaFormula{formula->base, formula->offset, uint64_t{8} - loaded.offset}
            .Text();
    return loaded.offset + *formula->addend == 8 ? Verdict::kAgrees
                                                 : Verdict::kDisagrees;
  }

  if (base.IsSumOf(cpu::kRsp) && IsSame(sum, FromCfa(0))) {
    // A row that was taken on trust is put to the test here. A return to what
    // was pushed is only a jump.
    const Value sp = machine_.sp();
    if (next.operation != cpu::Operation::kReturn || !sp.IsSumOf(cpu::kRsp) ||
        sp.offset == 0 ||
        (machine_.Load(sp).kind != Value::kSlot && sp.offset < 0))
      return Verdict::kAgrees;
    *computed = CfaFormula{cpu::kRsp, 8}.Text();
    return Verdict::kDisagrees;
  }
  const bool is_unchanged =
      last_rule_ != nullptr && CfaFormula::Of(*last_rule_) == formula;
  const bool is_stale =
      is_unchanged &&
      ((wrong_ >> kCfaBit & 1) != 0 ||
       (cfa_was_right_ && (written_ >> formula->base & 1) != 0));
  if (is_stale || (base.kind == Value::kSum && base.base != Value::kMovedSp)) {
    *computed = ComputedCfa(formula->base);
    return Verdict::kDisagrees;
  }
  machine_.Set(formula->base, FromCfa(-formula->offset));
  return Verdict::kUndecided;
}

Verdict FrameState::JudgeRegister(const cfi::Row& row, uint8_t number,
                                  std::string* computed) {
  const RuleKind kind = row.kinds[number];
  const int32_t operand = row.operands[number];
  const Value wanted = EntryValue(number);
  if (kind == RuleKind::kUndefined) return Verdict::kAgrees;
  Value found = Value::Of(Value::kPointer);
  if (kind == RuleKind::kAtOffset) {
    found = machine_.Load(FromCfa(operand));
  } else if (const int holder = kind == RuleKind::kSameValue ? number : operand;
             (kind == RuleKind::kSameValue || kind == RuleKind::kInRegister) &&
             holder < cpu::kGeneralRegisterCount) {
    found = machine_.Get(holder);
  } else {
    return Verdict::kUndecided;
  }
  if (IsSame(found, wanted)) return Verdict::kAgrees;

  // A load that the machine could not follow may have restored it, unless the
  // rule is as it was.
  const bool is_unchanged = last_rule_ != nullptr &&
                            last_rule_->row.kinds[number] == kind &&
                            last_rule_->row.operands[number] == operand;
  const bool is_unclear = found.kind == Value::kPointer &&
                          (kind == RuleKind::kAtOffset || !is_unchanged);
  *computed = ComputedPlace(number);
  // Helpers in assembly use registers as they please, and no rule can help
  // that.
  if (!is_unclear && !computed->empty()) return Verdict::kDisagrees;
  if (is_unclear) Trust(row, number);
  return Verdict::kUndecided;
}

Verdict FrameState::Compare(const DeclaredRules::Rule& rule,
                            const cpu::Instruction& next,
                            const Report& report) {
  // A rule for sp tells of another stack, as in longjmp.
  if (rule.section == nullptr || rule.row.is_root() ||
      rule.row.is_signal_frame || !rule.row.sp_is_cfa()) {
    *this = FrameState(rule);
    return Verdict::kUndecided;
  }
  uint32_t wrong = 0;
  std::string computed;
  Verdict worst = JudgeCfa(rule, next, &computed);
  cfa_was_right_ = worst == Verdict::kAgrees;
  if (worst == Verdict::kDisagrees) {
    if ((wrong_ >> kCfaBit & 1) == 0)
      report("CFA", CfaFormula::Of(rule)->Text(), computed);
    // The other rules hang on it.
    wrong = wrong_ | 1 << kCfaBit;
  } else {
    for (const uint8_t number : kSubjects) {
      const Verdict verdict = JudgeRegister(rule.row, number, &computed);
      worst = std::max(worst, verdict);
      if (verdict != Verdict::kDisagrees) continue;
      wrong |= 1 << number;
      if ((wrong_ >> number & 1) == 0)
        report(RegisterName(number),
               DescribeRule(rule.row.kinds[number], rule.row.operands[number]),
               computed);
    }
  }
  wrong_ = wrong;
  last_rule_ = &rule;
  return worst;
}

}  // namespace unspool::cli
