// The calls that capture their caller's stack. They are in assembly because the
// walk must start from the registers exactly as the caller left them.
#include "base/aarch64/assembly.inc"

// Stores a CallerRegisters (caller_registers.h), and passes its address as an extra
// last argument.
.macro CAPTURE_CALLER name, implementation, argument
  .globl \name
  .type \name, %function
  .p2align 4
\name:
  .cfi_startproc
  OPEN_FRAME 96
  stp x19, x20, [sp, #16]
  stp x21, x22, [sp, #32]
  stp x23, x24, [sp, #48]
  stp x25, x26, [sp, #64]
  stp x27, x28, [sp, #80]
  mov \argument, sp
  bl \implementation
  CLOSE_FRAME 96
  .cfi_endproc
  .size \name, . - \name
.endm

  .text
CAPTURE_CALLER unspool_backtrace, UnspoolBacktraceOfCaller, x2
CAPTURE_CALLER unspool_capture, UnspoolCaptureOfCaller, x4
CAPTURE_CALLER unspool_current_stack, UnspoolStackOfCaller, x0
CAPTURE_CALLER unspool_cursor_init, UnspoolCursorOfCaller, x2
