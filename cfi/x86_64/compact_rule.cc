#include "cfi/x86_64/compact_rule.h"

#include <sys/ucontext.h>

#include <cstddef>
#include <optional>

#include "base/memory/byte_cursor.h"
#include "cfi/dwarf.h"
#include "cfi/row.h"

namespace unspool::cfi {
namespace {

// Whether an expression names the place of a register in a ucontext_t at sp.
bool PointsIntoContext(ByteSource& section, uint32_t expression,
                       int context_register, bool dereferences) {
  const auto offset = static_cast<int64_t>(offsetof(ucontext_t, uc_mcontext) +
                                           context_register * sizeof(greg_t));
  ByteCursor code = ExpressionAt(section, expression);
  return code.Read<uint8_t>() == kOpBreg0 + cpu::kSpRegister &&
         code.ReadSleb128() == offset &&
         (!dereferences || code.Read<uint8_t>() == kOpDeref) && code.at_end();
}

bool IsKernelSignalFrame(const Row& row, ByteSource& section) {
  const auto saved_in_context = [&](uint8_t number, int context_register) {
    return row.kinds[number] == RuleKind::kAtExpression &&
           PointsIntoContext(section, row.operands[number], context_register,
                             false);
  };
  return row.cfa_kind == CfaKind::kExpression &&
         PointsIntoContext(section, row.cfa_expression, REG_RSP, true) &&
         saved_in_context(cpu::kRip, REG_RIP) &&
         saved_in_context(cpu::kRbp, REG_RBP);
}

std::optional<uint64_t> FpSlot(const Row& row) {
  const int64_t offset = row.operands[cpu::kRbp];
  switch (row.kinds[cpu::kRbp]) {
    case RuleKind::kSameValue:
      return CompactRule::kFpUnchanged;
    case RuleKind::kUndefined:
      return CompactRule::kFpLost;
    case RuleKind::kAtOffset:
      if (offset <= -16 && offset % 8 == 0) return -offset / 8;
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

}  // namespace

CompactRule CompactRule::FromRow(const Row& row, ByteSource& section) {
  if (row.is_root()) return Root();
  if (row.return_address_register != cpu::kRip) return FullCfi();
  if (row.is_signal_frame) {
    return IsKernelSignalFrame(row, section) ? SignalFrame() : FullCfi();
  }

  const std::optional<uint64_t> fp_slot = FpSlot(row);
  if (!fp_slot || row.cfa_kind != CfaKind::kRegisterOffset ||
      !row.sp_is_cfa() || row.kinds[cpu::kRip] != RuleKind::kAtOffset ||
      row.operands[cpu::kRip] != -8) {
    return FullCfi();
  }
  if (row.cfa_register == cpu::kRbp && row.cfa_offset == 16 && fp_slot == 2) {
    return FrameRecord();
  }
  if (row.cfa_register == cpu::kRsp && row.cfa_offset > 0 &&
      row.cfa_offset % 8 == 0) {
    return Frameless(row.cfa_offset / 8, *fp_slot);
  }
  return FullCfi();
}

}  // namespace unspool::cfi
