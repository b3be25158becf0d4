// The calls that capture their caller's stack. They are in assembly because the
// walk must start from the registers exactly as the caller left them.
#include <cet.h>

// Pushes a CallerRegisters (caller_registers.h), and passes its address as an extra last
// argument.
.macro CAPTURE_CALLER name, implementation, argument
  .globl \name
  .type \name, @function
  .p2align 4
\name:
  .cfi_startproc
  _CET_ENDBR
.irp register, %r15, %r14, %r13, %r12, %rbx, %rbp
  push \register
  .cfi_adjust_cfa_offset 8
.endr
  mov %rsp, \argument
  sub $8, %rsp
  .cfi_adjust_cfa_offset 8
  call \implementation
  add $56, %rsp
  .cfi_adjust_cfa_offset -56
  ret
  .cfi_endproc
  .size \name, . - \name
.endm

  .text
CAPTURE_CALLER unspool_backtrace, UnspoolBacktraceOfCaller, %rdx
CAPTURE_CALLER unspool_capture, UnspoolCaptureOfCaller, %r8
CAPTURE_CALLER unspool_current_stack, UnspoolStackOfCaller, %rdi
CAPTURE_CALLER unspool_cursor_init, UnspoolCursorOfCaller, %rdx

  .section .note.GNU-stack, "", @progbits
