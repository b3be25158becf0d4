// The functions that imports.inc lists. Each jumps through its table entry.
#include <cet.h>

.macro IMPORT name
  ENTRY \name
  .text
  .globl \name
  .hidden \name
  .type \name, @function
\name:
  .cfi_startproc
  _CET_ENDBR
  jmp *.Laddress_\name(%rip)
  .cfi_endproc
  .size \name, . - \name
.endm

#include "interpose/preload/imports.inc"

  .section .note.GNU-stack, "", @progbits
