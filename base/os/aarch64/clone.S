// UnspoolClone(flags, top, function, argument); see base/os/clone.h.
#include <sys/syscall.h>

#include "base/aarch64/assembly.inc"

  .text
  .globl UnspoolClone
  .hidden UnspoolClone
  .type UnspoolClone, %function
  .p2align 2
UnspoolClone:
  .cfi_startproc
  // bti c
  hint #34
  mov x8, #SYS_clone
  svc #0
  cbz x0, 1f
  ret
1:
  .cfi_undefined x30
  mov x0, x3
  blr x2
  mov x8, #SYS_exit
  svc #0
  brk #0
  .cfi_endproc
  .size UnspoolClone, . - UnspoolClone
