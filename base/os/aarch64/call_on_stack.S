// UnspoolCallOnStack(function, argument, top); see base/os/call_on_stack.h.
#include "base/aarch64/assembly.inc"

  .text
  .globl UnspoolCallOnStack
  .hidden UnspoolCallOnStack
  .type UnspoolCallOnStack, %function
  .p2align 2
UnspoolCallOnStack:
  .cfi_startproc
  .cfi_personality 0x1b, RefuseException
  OPEN_FRAME 16
  .cfi_def_cfa_register x29
  mov sp, x2
  mov x2, x0
  mov x0, x1
  blr x2
  mov sp, x29
  .cfi_def_cfa_register sp
  CLOSE_FRAME 16
  .cfi_endproc
  .size UnspoolCallOnStack, . - UnspoolCallOnStack

// Returns _URC_FATAL_PHASE1_ERROR.
RefuseException:
  .cfi_startproc
  hint 34  // bti c
  mov w0, 3
  ret
  .cfi_endproc
