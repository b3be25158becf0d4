// UnspoolEnterProgramsHandler; see delivery.h.
#include <cet.h>
#include <sys/syscall.h>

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
  mov 0(%rsp), %r8
  mov 8(%rsp), %r9
  mov 16(%rsp), %rdx
  mov 40(%rsp), %r11
  mov 48(%rsp), %rax
  mov 24(%rsp), %rsp
  .cfi_def_cfa_offset 8
  cmp $-1, %rax
  je 1f
  // Signals leave the red zone alone.
  mov %rdx, -8(%rsp)
  mov %r11, -16(%rsp)
  mov %rax, -24(%rsp)
  // SIG_SETMASK
  mov $2, %edi
  lea -24(%rsp), %rsi
  xor %edx, %edx
  mov $8, %r10d
  mov $SYS_rt_sigprocmask, %eax
  syscall
  mov -8(%rsp), %rdx
  mov -16(%rsp), %r11
1:
  mov %r8, %rdi
  mov %r9, %rsi
  // As the kernel leaves it, for a handler that has no prototype.
  xor %eax, %eax
  notrack jmp *%r11
  .cfi_endproc
  .size UnspoolEnterProgramsHandler, . - UnspoolEnterProgramsHandler

  .section .note.GNU-stack, "", @progbits
