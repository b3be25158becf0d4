// UnspoolCallOnStack(function, argument, top); see base/os/call_on_stack.h.
#include <cet.h>

  .text
  .globl UnspoolCallOnStack
  .hidden UnspoolCallOnStack
  .type UnspoolCallOnStack, @function
UnspoolCallOnStack:
  .cfi_startproc
  .cfi_personality 0x1b, RefuseException
  _CET_ENDBR
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  mov %rdi, %rax
  mov %rsi, %rdi
  call *%rax
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size UnspoolCallOnStack, . - UnspoolCallOnStack

// Returns _URC_FATAL_PHASE1_ERROR.
RefuseException:
  .cfi_startproc
  _CET_ENDBR
  mov $3, %eax
  ret
  .cfi_endproc

  .section .note.GNU-stack, "", @progbits
