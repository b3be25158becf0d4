// UnspoolEnterSampleHandler; see session.cc.
#include <cet.h>

  .text
  .globl UnspoolEnterSampleHandler
  .hidden UnspoolEnterSampleHandler
  .type UnspoolEnterSampleHandler, @function
UnspoolEnterSampleHandler:
  .cfi_startproc
  _CET_ENDBR
  mov unspool_own_sampler@gottpoff(%rip), %rax
  mov %fs:(%rax), %rax
  test %rax, %rax
  jz UnspoolOnSampleSignal
  mov %rsp, -16(%rax)
  lea -16(%rax), %rsp
  // DW_CFA_def_cfa_expression: the word at rsp, plus 8.
  .cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8
  call UnspoolOnSampleSignal
  mov (%rsp), %rsp
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size UnspoolEnterSampleHandler, . - UnspoolEnterSampleHandler

  .section .note.GNU-stack, "", @progbits
