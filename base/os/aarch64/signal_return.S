// kUnspoolSignalReturn; see base/os/own_action.h. The vDSO has the code.
#include "base/aarch64/assembly.inc"

  .section .rodata
  .p2align 3
  .globl kUnspoolSignalReturn
  .hidden kUnspoolSignalReturn
  .type kUnspoolSignalReturn, %object
kUnspoolSignalReturn:
  .quad 0
  .size kUnspoolSignalReturn, 8
