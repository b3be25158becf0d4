// UnspoolClone(flags, top, function, argument); see base/os/clone.h.
#include <cet.h>
#include <sys/syscall.h>

  .text
  .globl UnspoolClone
  .hidden UnspoolClone
  .type UnspoolClone, @function
UnspoolClone:
  .cfi_startproc
  _CET_ENDBR
  // The system call overwrites rcx.
  mov %rcx, %r9
  mov $SYS_clone, %eax
  syscall
  test %rax, %rax
  jz 1f
  ret
1:
  .cfi_undefined %rip
  and $-16, %rsp
  mov %r9, %rdi
  call *%rdx
  mov %eax, %edi
  mov $SYS_exit, %eax
  syscall
  ud2
  .cfi_endproc
  .size UnspoolClone, . - UnspoolClone

  .section .note.GNU-stack, "", @progbits
