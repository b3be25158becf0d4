// Functions with no CFI and no way out. The first is there to be taken for the
// prologue of the second.
  .text
  .globl CallsEndlessLeaf, EndlessLeaf, EndlessWithRecord
CallsEndlessLeaf:
  paciasp
  stp x29, x30, [sp, #-48]!
  mov x29, sp
  stp xzr, xzr, [sp, #16]
  bl 1f
  b .

EndlessLeaf:
1:
  mov x15, #1
  brk #0
  b .

EndlessWithRecord:
  paciasp
  sub sp, sp, #64
  stp xzr, xzr, [sp]
  stp x29, x30, [sp, #16]
  add x29, sp, #16
  brk #0
  b .

  .section .note.GNU-stack, "", %progbits
