#include "cfi/aarch64/compact_rule.h"

#include "cfi/row.h"

namespace unspool::cfi {

CompactRule CompactRule::FromRow(const Row& row, ByteSource& /*section*/) {
  if (row.is_root()) return Root();
  if (row.cfa_kind != CfaKind::kRegisterOffset) return FullCfi();
  // The vDSO before Linux 5.8 describes the frame record that the kernel adds,
  // which lacks the interrupted pc.
  if (row.is_signal_frame)
    return row.cfa_register == cpu::kFpRegister ? SignalFrame() : FullCfi();
  if (row.return_address_register != cpu::kLinkRegister || !row.sp_is_cfa() ||
      (row.cfa_register != cpu::kSpRegister &&
       row.cfa_register != cpu::kFpRegister))
    return FullCfi();

  const int64_t lr = row.operands[cpu::kLinkRegister];
  const bool saves_lr =
      row.kinds[cpu::kLinkRegister] == RuleKind::kAtOffset && lr < 0;
  const bool saves_fp = saves_lr &&
                        row.kinds[cpu::kFpRegister] == RuleKind::kAtOffset &&
                        row.operands[cpu::kFpRegister] == lr - 8;
  if ((!saves_lr && row.kinds[cpu::kLinkRegister] != RuleKind::kSameValue) ||
      (!saves_fp && row.kinds[cpu::kFpRegister] != RuleKind::kSameValue))
    return FullCfi();
  return Sized(row.cfa_offset, saves_lr ? -lr : 0, saves_fp,
               row.cfa_register == cpu::kFpRegister);
}

}  // namespace unspool::cfi
