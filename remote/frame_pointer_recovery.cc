#include "remote/frame_pointer_recovery.h"

#include "analysis/analysis.h"
#include "unwind/fallback/return_address.h"
#include "unwind/modules/module_cfi.h"

namespace unspool::remote {

bool RecoverFramePointer(AddressSpace& space, StackMemory& stack,
                         WalkFrame& frame) {
  const CodeAddress code = frame.code();
  Module module;
  ModuleCfi cfi(space);
  if (!cpu::kCallPushes || frame.registers.Has(cpu::kFpRegister) ||
      !space.FindModule(code.lookup_address(), Pinned::kNo, &module) ||
      cfi.FindRow(module, code.lookup_address(), Pinned::kNo) !=
          cfi::RowLookup::kFound ||
      cfi.row().cfa_kind != cfi::CfaKind::kRegisterOffset ||
      cfi.row().cfa_register != cpu::kFpRegister)
    return false;
  ByteSource bytes(kAllAddresses, space.memory());
  const cfi::AnalysisQuery query = {
      .pc = code.pc,
      .is_return_address = code.is_return_address(),
      .function_end = cfi.function().end,
      .lacks_frame_pointer = true};
  cfi::Row by_sp;
  if (cfi::InferRowFromEntry(bytes, cfi.function().start, query, &by_sp) ==
          cfi::Inference::kNone ||
      by_sp.cfa_register != cpu::kSpRegister)
    return false;
  const uint64_t cfa = frame.registers.sp() + by_sp.cfa_offset;
  uint64_t return_address = 0;
  if (!stack.ReadWord(cfa - 8, &return_address) ||
      !AsReturnAddress(space, return_address, {}))
    return false;
  frame.registers.Set(cpu::kFpRegister, cfa - cfi.row().cfa_offset);
  return true;
}

}  // namespace unspool::remote
