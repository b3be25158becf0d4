// UnspoolEnterProgramsHandler; see delivery.h.
#include "base/aarch64/assembly.inc"

  .text
  .globl UnspoolEnterProgramsHandler
  .hidden UnspoolEnterProgramsHandler
  .type UnspoolEnterProgramsHandler, %function
  .p2align 2
UnspoolEnterProgramsHandler:
  .cfi_startproc
  hint #34  // bti c
  mov x9, sp
  sub sp, sp, #64
  .cfi_def_cfa_offset 64
  sxtw x0, w0
  stp x0, x1, [sp]
  stp x2, x9, [sp, #16]
  str x29, [sp, #32]
  str x30, [sp, #48]
  .cfi_offset x30, -16
  mov x0, sp
  bl UnspoolRouteSignal
  ldp x0, x1, [sp]
  ldp x2, x9, [sp, #16]
  ldp x29, x16, [sp, #32]
  ldr x30, [sp, #48]
  .cfi_restore x30
  mov sp, x9
  .cfi_def_cfa_offset 0
  br x16
  .cfi_endproc
  .size UnspoolEnterProgramsHandler, . - UnspoolEnterProgramsHandler
