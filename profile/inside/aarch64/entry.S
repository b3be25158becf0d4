// UnspoolEnterSampleHandler; see session.cc.
#include "base/aarch64/assembly.inc"

  .text
  .globl UnspoolEnterSampleHandler
  .hidden UnspoolEnterSampleHandler
  .type UnspoolEnterSampleHandler, %function
  .p2align 2
UnspoolEnterSampleHandler:
  .cfi_startproc
  hint #34  // bti c
  mrs x9, tpidr_el0
  adrp x10, :gottprel:unspool_own_sampler
  ldr x10, [x10, :gottprel_lo12:unspool_own_sampler]
  ldr x9, [x9, x10]
  cbnz x9, 1f
  b UnspoolOnSampleSignal
1:
  mov x10, sp
  stp x10, x30, [x9, #-16]!
  mov sp, x9
  // DW_CFA_def_cfa_expression: the word at sp. DW_CFA_expression: x30 is at
  // sp + 8.
  .cfi_escape 0x0f, 3, 0x8f, 0, 0x06
  .cfi_escape 0x10, 30, 2, 0x8f, 8
  bl UnspoolOnSampleSignal
  ldp x10, x30, [sp]
  mov sp, x10
  .cfi_def_cfa sp, 0
  .cfi_restore x30
  ret
  .cfi_endproc
  .size UnspoolEnterSampleHandler, . - UnspoolEnterSampleHandler
