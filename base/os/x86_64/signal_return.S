// kUnspoolSignalReturn; see base/os/own_action.h.
#include <cet.h>
#include <sys/syscall.h>

// rsp points to the ucontext_t, whose registers start at byte 40 in the order
// of struct sigcontext. This is DW_OP_breg7 with a two-byte LEB128 offset.
#define SLOT(index) 0x77, ((40 + 8 * index) & 0x7f) | 0x80, (40 + 8 * index) >> 7
// DW_CFA_expression, for a register by its DWARF number.
#define SAVED(number, index) .cfi_escape 0x10, number, 3, SLOT(index)

  .text
  .p2align 4
  .cfi_startproc simple
  .cfi_signal_frame
  // DW_CFA_def_cfa_expression: the saved rsp, read with DW_OP_deref.
  .cfi_escape 0x0f, 4, SLOT(15), 0x06
  SAVED(8, 0)
  SAVED(9, 1)
  SAVED(10, 2)
  SAVED(11, 3)
  SAVED(12, 4)
  SAVED(13, 5)
  SAVED(14, 6)
  SAVED(15, 7)
  SAVED(5, 8)
  SAVED(4, 9)
  SAVED(6, 10)
  SAVED(3, 11)
  SAVED(1, 12)
  SAVED(0, 13)
  SAVED(2, 14)
  SAVED(7, 15)
  SAVED(16, 16)
  // Unwinders look up the byte before a return address.
  nop
  // Debuggers know a signal frame by this name and by these two instructions.
  .type __restore_rt, @function
__restore_rt:
  movq $SYS_rt_sigreturn, %rax
  syscall
  .cfi_endproc
  .size __restore_rt, . - __restore_rt

  .section .data.rel.ro, "aw"
  .p2align 3
  .globl kUnspoolSignalReturn
  .hidden kUnspoolSignalReturn
  .type kUnspoolSignalReturn, @object
kUnspoolSignalReturn:
  .quad __restore_rt
  .size kUnspoolSignalReturn, 8

  .section .note.GNU-stack, "", @progbits
