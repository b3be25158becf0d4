// What every assembly file for AArch64 starts with. Pointer authentication is
// spelled as hints, which older CPUs and assemblers accept.

.macro OPEN_FRAME size
  hint #25  // paciasp, which is also a landing pad for calls
  .cfi_window_save
  stp x29, x30, [sp, #-\size]!
  .cfi_def_cfa_offset \size
  .cfi_offset x29, -\size
  .cfi_offset x30, 8 - \size
  mov x29, sp
.endm

.macro CLOSE_FRAME size
  ldp x29, x30, [sp], #\size
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
  hint #29  // autiasp
  .cfi_window_save
  ret
.endm

// Or the linker would turn branch protection off for the whole program.
  .section .note.gnu.property, "a"
  .p2align 3
  .word 4, 16, 5
  .asciz "GNU"
  .word 0xc0000000, 4, 3, 0

  .section .note.GNU-stack, "", %progbits
