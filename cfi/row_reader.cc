#include "cfi/row_reader.h"

#include <algorithm>

#include "cfi/dwarf.h"

namespace unspool::cfi {
namespace {

uint8_t TrackedRegister(uint64_t number) {
  return std::min<uint64_t>(number, kUntrackedRegister);
}

}  // namespace

RowReader::RowReader(const FrameSection& section, const Fde& fde)
    : section_(section),
      fde_(fde),
      cursor_(section.bytes(), fde.cie.instructions),
      code_{fde.code.start, fde.code.start} {
  row_.return_address_register = fde.cie.return_address_register;
  row_.is_signal_frame = fde.cie.is_signal_frame;
  // A CIE describes no code, so it must not advance the location.
  if (RunUntilAdvance(fde.code.start) != fde.code.start) cursor_.Fail();
  initial_row_ = row_;
  if (cursor_.ok()) cursor_ = ByteCursor(section.bytes(), fde.instructions);
}

// Flattened, because a large library has millions of instructions.
[[gnu::flatten]] bool RowReader::Next() {
  const uint64_t start = code_.end;
  if (start >= fde_.code.end) return false;
  const uint64_t location = RunUntilAdvance(start);
  if (!cursor_.ok()) return false;
  code_ = {start, location == start ? fde_.code.end
                                    : std::min(location, fde_.code.end)};
  return true;
}

uint64_t RowReader::RunUntilAdvance(uint64_t location) {
  while (!cursor_.at_end()) {
    const uint64_t next = Run(cursor_.Read<uint8_t>(), location);
    if (next < location) cursor_.Fail();
    if (next != location) return next;
  }
  return location;
}

uint64_t RowReader::Run(uint8_t opcode, uint64_t location) {
  const uint8_t low_bits = opcode & 0x3f;
  switch (opcode & 0xc0) {
    case kCfaAdvanceLoc:
      return Advance(location, low_bits);
    case kCfaOffset:
      SetRule(low_bits, RuleKind::kAtOffset, Scale(cursor_.ReadUleb128()));
      return location;
    case kCfaRestore:
      Restore(low_bits);
      return location;
    default:
      break;
  }

  switch (opcode) {
    case kCfaSetLoc:
      return section_.ReadCodeAddress(cursor_, fde_.cie, fde_.code.start);
    case kCfaAdvanceLoc1:
      return Advance(location, cursor_.Read<uint8_t>());
    case kCfaAdvanceLoc2:
      return Advance(location, cursor_.Read<uint16_t>());
    case kCfaAdvanceLoc4:
      return Advance(location, cursor_.Read<uint32_t>());
    case kCfaMipsAdvanceLoc8:
      return Advance(location, cursor_.Read<uint64_t>());
    case kCfaNop:
      break;
    case kCfaGnuArgsSize:
      cursor_.ReadUleb128();
      break;
    case kCfaRememberState:
      RememberState();
      break;
    case kCfaRestoreState:
      RestoreState();
      break;
    case kCfaDefCfa:
      SetCfaRegister(cursor_.ReadUleb128());
      row_.cfa_offset = static_cast<int64_t>(cursor_.ReadUleb128());
      break;
    case kCfaDefCfaSf:
      SetCfaRegister(cursor_.ReadUleb128());
      row_.cfa_offset = Scale(cursor_.ReadSleb128());
      break;
    // DWARF forbids the next three after an expression, but OpenSSL's assembly
    // relies on libgcc's reading: the earlier offset is kept while the
    // expression is in force.
    case kCfaDefCfaRegister:
      SetCfaRegister(cursor_.ReadUleb128());
      break;
    case kCfaDefCfaOffset:
      row_.cfa_offset = static_cast<int64_t>(cursor_.ReadUleb128());
      break;
    case kCfaDefCfaOffsetSf:
      row_.cfa_offset = Scale(cursor_.ReadSleb128());
      break;
    case kCfaDefCfaExpression:
      row_.cfa_kind = CfaKind::kExpression;
      row_.cfa_expression = SkipExpression();
      break;
    default:
      if (!cpu::IsIgnoredCfaOpcode(opcode)) RunRegisterInstruction(opcode);
  }
  return location;
}

[[gnu::noinline]] void RowReader::RunRegisterInstruction(uint8_t opcode) {
  const uint64_t number = cursor_.ReadUleb128();
  switch (opcode) {
    case kCfaRestoreExtended:
      return Restore(number);
    case kCfaUndefined:
      return SetRule(number, RuleKind::kUndefined, 0);
    case kCfaSameValue:
      return SetRule(number, RuleKind::kSameValue, 0);
    case kCfaRegister:
      return SetRule(number, RuleKind::kInRegister,
                     TrackedRegister(cursor_.ReadUleb128()));
    case kCfaOffsetExtended:
      return SetRule(number, RuleKind::kAtOffset, Scale(cursor_.ReadUleb128()));
    case kCfaOffsetExtendedSf:
      return SetRule(number, RuleKind::kAtOffset, Scale(cursor_.ReadSleb128()));
    case kCfaGnuNegativeOffsetExtended:
      return SetRule(number, RuleKind::kAtOffset,
                     Scale(-cursor_.ReadUleb128()));
    case kCfaValOffset:
      return SetRule(number, RuleKind::kIsOffset, Scale(cursor_.ReadUleb128()));
    case kCfaValOffsetSf:
      return SetRule(number, RuleKind::kIsOffset, Scale(cursor_.ReadSleb128()));
    case kCfaExpression:
      return SetRule(number, RuleKind::kAtExpression, SkipExpression());
    case kCfaValExpression:
      return SetRule(number, RuleKind::kIsExpression, SkipExpression());
    default:
      return cursor_.Fail();
  }
}

uint64_t RowReader::Advance(uint64_t location, uint64_t delta) {
  uint64_t distance = 0;
  if (__builtin_mul_overflow(delta, fde_.cie.code_alignment, &distance)) {
    cursor_.Fail();
  }
  return location + distance;
}

void RowReader::SetRule(uint64_t number, RuleKind kind, int64_t operand) {
  if (number >= cpu::kRegisterCount) return;
  if (operand < INT32_MIN || operand > INT32_MAX) return cursor_.Fail();
  row_.kinds[number] = kind;
  row_.operands[number] = static_cast<int32_t>(operand);
}

void RowReader::SetCfaRegister(uint64_t number) {
  row_.cfa_kind = CfaKind::kRegisterOffset;
  row_.cfa_register = TrackedRegister(number);
}

void RowReader::Restore(uint64_t number) {
  if (number >= cpu::kRegisterCount) return;
  SetRule(number, initial_row_.kinds[number], initial_row_.operands[number]);
}

void RowReader::RememberState() {
  remembered_[remembered_top_++ % kMaxRememberedRows] = row_;
  remembered_count_ = std::min(remembered_count_ + 1, kMaxRememberedRows);
}

void RowReader::RestoreState() {
  if (remembered_count_ == 0) return cursor_.Fail();
  --remembered_count_;
  row_ = remembered_[--remembered_top_ % kMaxRememberedRows];
}

int64_t RowReader::Scale(uint64_t factored_offset) const {
  return static_cast<int64_t>(factored_offset * fde_.cie.data_alignment);
}

uint32_t RowReader::SkipExpression() {
  const uint64_t offset = cursor_.position() - section_.bytes().range().start;
  if (offset > INT32_MAX) cursor_.Fail();
  cursor_.Skip(cursor_.ReadUleb128());
  return offset;
}

}  // namespace unspool::cfi
