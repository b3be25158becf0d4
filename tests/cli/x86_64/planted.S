// Functions with one error each in their CFI, and their twins with none. With
// -DPLANT the errors are in.
#ifdef PLANT
#define RIGHT(...)
#define WRONG(...) __VA_ARGS__
#else
#define RIGHT(...) __VA_ARGS__
#define WRONG(...)
#endif

.macro BEGIN name
  .globl \name
  .type \name, @function
  .p2align 4
\name:
  .cfi_startproc
.endm

.macro END name
  .cfi_endproc
  .size \name, . - \name
.endm

.macro SAVE register
  push \register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset \register, 0
.endm

.macro RESTORE register
  pop \register
  .cfi_adjust_cfa_offset -8
  .cfi_restore \register
.endm

  .text
BEGIN push_not_declared
  push %rax
  RIGHT(.cfi_adjust_cfa_offset 8)
  call *%rdi
  pop %rax
  RIGHT(.cfi_adjust_cfa_offset -8)
  ret
END push_not_declared

BEGIN wrong_frame_size
  sub $40, %rsp
  RIGHT(.cfi_def_cfa_offset 48)
  WRONG(.cfi_def_cfa_offset 40)
  call *%rdi
  add $40, %rsp
  .cfi_def_cfa_offset 8
  ret
END wrong_frame_size

BEGIN one_instruction_late
  sub $8, %rsp
  RIGHT(.cfi_def_cfa_offset 16)
  xor %eax, %eax
  WRONG(.cfi_def_cfa_offset 16)
  add $8, %rsp
  .cfi_def_cfa_offset 8
  ret
END one_instruction_late

BEGIN epilogue_not_declared
  SAVE %rbp
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  call *%rdi
  pop %rbp
  RIGHT(.cfi_def_cfa %rsp, 8)
  ret
END epilogue_not_declared

BEGIN frame_pointer_too_early
  SAVE %rbp
  WRONG(.cfi_def_cfa_register %rbp)
  mov %rsp, %rbp
  RIGHT(.cfi_def_cfa_register %rbp)
  leave
  .cfi_def_cfa %rsp, 8
  ret
END frame_pointer_too_early

BEGIN state_not_restored
  SAVE %rbx
  test %rdi, %rdi
  jz 1f
  .cfi_remember_state
  RESTORE %rbx
  ret
  RIGHT(.cfi_restore_state)
1:
  call *%rsi
  ud2
END state_not_restored

BEGIN save_not_declared
  push %rbx
  .cfi_adjust_cfa_offset 8
  RIGHT(.cfi_offset %rbx, -16)
  mov (%rdi), %rbx
  call *%rsi
  RESTORE %rbx
  ret
END save_not_declared

BEGIN wrong_save_slot
  sub $24, %rsp
  .cfi_def_cfa_offset 32
  mov %r12, 8(%rsp)
  RIGHT(.cfi_offset %r12, -24)
  WRONG(.cfi_offset %r12, -16)
  xor %r12d, %r12d
  mov 8(%rsp), %r12
  .cfi_restore %r12
  add $24, %rsp
  .cfi_def_cfa_offset 8
  ret
END wrong_save_slot

BEGIN realigned_without_a_frame
  SAVE %rbp
  mov %rsp, %rbp
  RIGHT(.cfi_def_cfa_register %rbp)
  and $-64, %rsp
  call *%rdi
  leave
  .cfi_def_cfa %rsp, 8
  ret
END realigned_without_a_frame

BEGIN return_address_moved
  pop %rdx
  .cfi_def_cfa_offset 0
  RIGHT(.cfi_register %rip, %rdx)
  WRONG(.cfi_register %rip, %rcx)
  push %rdx
  .cfi_def_cfa_offset 8
  .cfi_offset %rip, -8
  ret
END return_address_moved

BEGIN wrong_in_a_switch
  SAVE %rbx
  jmp *%rdi
  push %rax
  RIGHT(.cfi_adjust_cfa_offset 8)
  call *%rsi
  ud2
END wrong_in_a_switch

BEGIN wrong_from_the_start
  WRONG(.cfi_def_cfa_offset 16)
  xor %eax, %eax
  ret
END wrong_from_the_start

BEGIN wrong_expression
  mov %rsp, %rax
  .cfi_def_cfa_register %rax
  sub $64, %rsp
  and $-64, %rsp
  mov %rax, 8(%rsp)
  // [rsp + 8] + 8, or + 16.
  RIGHT(.cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8)
  WRONG(.cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 16)
  mov 8(%rsp), %rsp
  .cfi_def_cfa %rsp, 8
  ret
END wrong_expression

BEGIN hot_part
  SAVE %rbx
  test %rdi, %rdi
  jz .Lcold_part
  RESTORE %rbx
  ret
END hot_part

BEGIN cold_part
.Lcold_part:
  RIGHT(.cfi_def_cfa_offset 16; .cfi_offset %rbx, -16)
  call *%rsi
  ud2
END cold_part

// This is the same in both builds.
  .globl without_cfi
  .type without_cfi, @function
  .p2align 4
without_cfi:
  push %rbx
  call *%rdi
  pop %rbx
  ret
  .size without_cfi, . - without_cfi

  .section .note.GNU-stack, "", @progbits
