#include "analysis/x86_64/machine_row.h"

#include <optional>

namespace unspool::cpu {
namespace {

using cfi::Inference;
using cfi::RuleKind;

struct Rule {
  RuleKind kind = RuleKind::kUndefined;
  int32_t operand = 0;
  bool is_live = false;
};

Rule RuleFor(const Machine& machine, Value value) {
  const Value cfa = machine.sp();
  if (value.kind == Value::kSum && value.offset == 0 && value.base != kRsp &&
      value.base != Value::kMovedSp) {
    return {RuleKind::kInRegister, value.base, value.is_live};
  }
  if (value.kind != Value::kSlot) return {};

  int64_t offset = value.offset - cfa.offset;
  if (value.base != cfa.base) {
    value.kind = Value::kSum;
    const std::optional<uint64_t> place = machine.Evaluate(value);
    const std::optional<uint64_t> origin = machine.Evaluate(cfa);
    if (!place || !origin) return {};
    offset = static_cast<int64_t>(*place - *origin);
    value.is_live = true;
  }
  if (offset != static_cast<int32_t>(offset)) return {};
  return {RuleKind::kAtOffset, static_cast<int32_t>(offset), value.is_live};
}

Rule CalleeSavedRule(const Machine& machine, uint8_t number) {
  const Value value = machine.Get(number);
  if (value.kind == Value::kSlot &&
      machine.MayHaveBeenSavedVia(number, value.base)) {
    return {};
  }
  const Rule rule = RuleFor(machine, value);
  if (rule.kind == RuleKind::kInRegister && rule.operand == number) {
    return {RuleKind::kSameValue};
  }
  // Registers are saved below the return address. Anything else is data that
  // code with other conventions has loaded.
  const bool is_saved = rule.kind == RuleKind::kAtOffset && rule.operand <= -16;
  return is_saved ? rule : Rule{};
}

}  // namespace

Inference RowAtExit(const Machine& machine, Value return_address,
                    cfi::Row* row) {
  const Value cfa = machine.sp();
  const bool lies_below_sp =
      (cfa.base == kRsp && cfa.offset < 0) ||
      (return_address.kind == Value::kSlot && return_address.base == kRsp &&
       return_address.offset < 0);
  // An sp from the first two arguments is that of another fiber.
  if (cfa.base == Value::kMovedSp || cfa.base == kRdi || cfa.base == kRsi ||
      (lies_below_sp && !machine.has_changed_stack())) {
    return Inference::kNone;
  }
  const Rule pc_rule = RuleFor(machine, return_address);
  if (pc_rule.kind == RuleKind::kUndefined) return Inference::kNone;

  *row = {.cfa_offset = cfa.offset,
          .cfa_kind = cfi::CfaKind::kRegisterOffset,
          .cfa_register = cfa.base};
  bool is_live = cfa.is_live;
  for (uint8_t number = 0; number < kRegisterCount; ++number) {
    Rule rule;
    if (number == kRip) rule = pc_rule;
    if (number == kRsp) rule.kind = RuleKind::kSameValue;
    if (IsCalleeSaved(number)) rule = CalleeSavedRule(machine, number);
    row->kinds[number] = rule.kind;
    row->operands[number] = rule.operand;
    is_live |= rule.is_live;
  }
  return is_live ? Inference::kForThisFrame : Inference::kForAddress;
}

Inference RowSinceEntry(const Machine& machine, bool lacks_frame_pointer,
                        cfi::Row* row) {
  // With a frame record, sp may differ on other paths to here.
  const Value fp = machine.Get(kRbp);
  const bool has_record =
      fp.IsSumOf(kRsp) && machine.WhereSaved(kRbp) == int64_t{fp.offset};
  const uint8_t base = has_record && !lacks_frame_pointer ? kRbp : kRsp;
  const Value position = machine.Get(base);
  if (!position.IsSumOf(kRsp) || position.offset > 0) return Inference::kNone;

  *row = {.cfa_offset = 8 - position.offset,
          .cfa_kind = cfi::CfaKind::kRegisterOffset,
          .cfa_register = base};
  for (uint8_t number = 0; number < kGeneralRegisterCount; ++number) {
    if (number == kRsp) continue;
    row->kinds[number] = RuleKind::kUndefined;
    if (!IsCalleeSaved(number)) continue;
    const Value value = machine.Get(number);
    const std::optional<int64_t> place = machine.WhereSaved(number);
    if (place && *place < 0 && *place > INT32_MIN / 2) {
      row->kinds[number] = RuleKind::kAtOffset;
      row->operands[number] = static_cast<int32_t>(*place - 8);
    } else if (value.IsSumOf(number) && value.offset == 0) {
      row->kinds[number] = RuleKind::kSameValue;
    }
  }
  row->kinds[kRip] = RuleKind::kAtOffset;
  row->operands[kRip] = -8;
  return Inference::kForAddress;
}

}  // namespace unspool::cpu
