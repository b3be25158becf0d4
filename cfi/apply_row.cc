#include "cfi/apply_row.h"

#include "base/cpu.h"

namespace unspool::cfi {
namespace {

struct RowEvaluator {
  const Row& row;
  const FrameSection* section;
  const Registers& callee;
  MemoryReader memory;

  Evaluation Register(uint64_t number, int64_t offset) const {
    if (!callee.Has(number)) return {EvaluationError::kUnknownRegister};
    return {EvaluationError::kNone, callee.Get(number) + offset};
  }

  Evaluation Expression(uint32_t expression,
                        std::optional<uint64_t> cfa) const {
    if (section == nullptr) return {EvaluationError::kMalformed};
    return EvaluateExpression(*section, expression, cfa, callee, memory);
  }

  Evaluation Load(Evaluation address) const {
    if (address.ok() && !memory.Read(address.value, &address.value)) {
      return {EvaluationError::kUnreadableMemory};
    }
    return address;
  }

  Evaluation Cfa() const {
    switch (row.cfa_kind) {
      case CfaKind::kRegisterOffset:
        return Register(row.cfa_register, row.cfa_offset);
      case CfaKind::kExpression:
        return Expression(row.cfa_expression, std::nullopt);
      default:
        return {EvaluationError::kMalformed};
    }
  }

  // A function that GCC has realigned finds its saved registers through the
  // frame pointer, and keeps those rules to its last instruction:
  //
  //   leave                 rbp is the caller's again,
  //   lea -8(%r10),%rsp     but the rule still says "saved at [rbp]"
  //   ret
  //
  // Following them would skip a frame. That the frame pointer lies outside the
  // frame shows that the registers have been restored.
  bool HasPoppedRealignedFrame(uint64_t cfa) const {
    if (row.cfa_kind != CfaKind::kRegisterOffset || row.is_signal_frame ||
        row.kinds[cpu::kFpRegister] != RuleKind::kAtExpression ||
        !callee.Has(cpu::kFpRegister)) {
      return false;
    }
    const uint64_t fp = callee.Get(cpu::kFpRegister);
    if (fp >= callee.sp() && fp < cfa) return false;
    const Evaluation slot = Expression(row.operands[cpu::kFpRegister], cfa);
    return slot.ok() && slot.value == fp;
  }

  Evaluation CallerValue(uint8_t number, uint64_t cfa) const {
    const int32_t operand = row.operands[number];
    switch (row.kinds[number]) {
      case RuleKind::kSameValue:
        if (number == cpu::kSpRegister) return {EvaluationError::kNone, cfa};
        return Register(number, 0);
      case RuleKind::kAtOffset:
        return Load({EvaluationError::kNone, cfa + operand});
      case RuleKind::kIsOffset:
        return {EvaluationError::kNone, cfa + operand};
      case RuleKind::kInRegister:
        return Register(operand, 0);
      case RuleKind::kAtExpression:
        return Load(Expression(operand, cfa));
      case RuleKind::kIsExpression:
        return Expression(operand, cfa);
      default:
        return {EvaluationError::kUnknownRegister};
    }
  }
};

}  // namespace

EvaluationError ApplyRow(const Row& row, const FrameSection* section,
                         const Registers& callee, MemoryReader memory,
                         Registers* caller) {
  const RowEvaluator evaluator = {row, section, callee, memory};
  const Evaluation cfa = evaluator.Cfa();
  if (!cfa.ok()) return cfa.error;
  Evaluation pc = evaluator.CallerValue(row.return_address_register, cfa.value);
  if (!pc.ok()) return pc.error;
  pc.value = cpu::StripPointer(pc.value);
  // Recursion repeats a pc through memory. A rule that only hands the same
  // register on would invent frames without end.
  const RuleKind pc_kind = row.kinds[row.return_address_register];
  if (pc.value == callee.pc() &&
      (pc_kind == RuleKind::kSameValue || pc_kind == RuleKind::kInRegister)) {
    return EvaluationError::kMalformed;
  }

  const bool popped = evaluator.HasPoppedRealignedFrame(cfa.value);
  caller->ForgetAll();
  caller->Set(cpu::kPcRegister, pc.value);
  for (uint8_t number = 0; number < cpu::kRegisterCount; ++number) {
    if (number == cpu::kPcRegister) continue;
    const Evaluation value =
        popped && row.kinds[number] == RuleKind::kAtExpression
            ? evaluator.Register(number, 0)
            : evaluator.CallerValue(number, cfa.value);
    if (value.ok()) {
      caller->Set(number, value.value);
    } else if (number == cpu::kSpRegister) {
      return value.error;
    }
  }
  return EvaluationError::kNone;
}

}  // namespace unspool::cfi
