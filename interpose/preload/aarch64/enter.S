// UnspoolEnterProgramsHandler; see delivery.h.
#include <sys/syscall.h>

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
  str x30, [sp, #56]
  .cfi_offset x30, -8
  mov x0, sp
  bl UnspoolRouteSignal
  ldp x10, x11, [sp]
  ldp x12, x9, [sp, #16]
  ldp x29, x16, [sp, #32]
  ldp x13, x30, [sp, #48]
  .cfi_restore x30
  mov sp, x9
  .cfi_def_cfa_offset 0
  cmn x13, #1
  b.eq 1f
  str x13, [sp, #-16]!
  .cfi_def_cfa_offset 16
  mov x0, #2  // SIG_SETMASK
  mov x1, sp
  mov x2, #0
  mov x3, #8
  mov x8, #SYS_rt_sigprocmask
  svc #0
  add sp, sp, #16
  .cfi_def_cfa_offset 0
1:
  mov x0, x10
  mov x1, x11
  mov x2, x12
  br x16
  .cfi_endproc
  .size UnspoolEnterProgramsHandler, . - UnspoolEnterProgramsHandler
