// UnspoolEnterProgramsHandler; see delivery.h.
#include <cet.h>

  .text
  .globl UnspoolEnterProgramsHandler
  .hidden UnspoolEnterProgramsHandler
  .type UnspoolEnterProgramsHandler, @function
UnspoolEnterProgramsHandler:
  .cfi_startproc
  _CET_ENDBR
  mov %rsp, %rax
  sub $56, %rsp
  .cfi_def_cfa_offset 64
  movslq %edi, %rdi
  mov %rdi, 0(%rsp)
  mov %rsi, 8(%rsp)
  mov %rdx, 16(%rsp)
  mov %rax, 24(%rsp)
  mov %rsp, %rdi
  call UnspoolRouteSignal
  mov 0(%rsp), %rdi
  mov 8(%rsp), %rsi
  mov 16(%rsp), %rdx
  mov 40(%rsp), %r11
  mov 24(%rsp), %rsp
  .cfi_def_cfa_offset 8
  // As the kernel leaves it, for a handler that has no prototype.
  xor %eax, %eax
  notrack jmp *%r11
  .cfi_endproc
  .size UnspoolEnterProgramsHandler, . - UnspoolEnterProgramsHandler

  .section .note.GNU-stack, "", @progbits
