// unw_getcontext: the registers that a call preserves, as its caller has them.
#include <cet.h>

// An offset in ucontext_t: 40 bytes, and then the gregs of <sys/ucontext.h>.
#define GREG(index) (40 + 8 * index)

  .text
  .globl _Ux86_64_getcontext
  .type _Ux86_64_getcontext, @function
_Ux86_64_getcontext:
  .cfi_startproc
  _CET_ENDBR
  // The context may be for the real libunwind, whose versions save different things.
  cmpq $0, unspool_real_getcontext(%rip)
  je 1f
  jmp *unspool_real_getcontext(%rip)
1:
  mov %r12, GREG(4)(%rdi)
  mov %r13, GREG(5)(%rdi)
  mov %r14, GREG(6)(%rdi)
  mov %r15, GREG(7)(%rdi)
  mov %rbp, GREG(10)(%rdi)
  mov %rbx, GREG(11)(%rdi)
  lea 8(%rsp), %rax
  mov %rax, GREG(15)(%rdi)
  mov (%rsp), %rax
  mov %rax, GREG(16)(%rdi)
  xor %eax, %eax
  // fpregs, which would otherwise make it look like an earlier signal's context.
  mov %rax, GREG(23)(%rdi)
  ret
  .cfi_endproc
  .size _Ux86_64_getcontext, . - _Ux86_64_getcontext

  .section .note.GNU-stack, "", @progbits
