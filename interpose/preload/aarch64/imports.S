// The functions that imports.inc lists. Each jumps through its table entry.
#include "base/aarch64/assembly.inc"

.macro IMPORT name
  ENTRY \name
  .text
  .globl \name
  .hidden \name
  .type \name, %function
  .p2align 2
\name:
  .cfi_startproc
  hint #34  // bti c
  adrp x16, .Laddress_\name
  ldr x16, [x16, :lo12:.Laddress_\name]
  br x16
  .cfi_endproc
  .size \name, . - \name
.endm

#include "interpose/preload/imports.inc"
