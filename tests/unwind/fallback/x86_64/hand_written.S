// Code with no CFI, in shapes that compilers seldom or never produce. Each
// global function is a Relay: it calls callback(argument), from rdi and rsi.

.macro function name
  .globl \name
  .type \name, @function
  .p2align 4
\name:
.endm

.macro call_back
  mov %rdi, %rax
  mov %rsi, %rdi
  call *%rax
.endm

// Goes on by a way that the analysis cannot follow.
.macro vanish
  lea 1f(%rip), %rcx
  not %rcx
  not %rcx
  jmp *%rcx
1:
.endm

.text

function DropsArguments
  push %rbx
  push $1
  push $2
  call 1f
  pop %rbx
  ret
1:
  push %rbx
  call_back
  pop %rbx
  ret $16

function ReloadsSp
  mov %rsp, %rax
  push %rbp
  xor %ebp, %ebp
  sub $200, %rsp
  and $-64, %rsp
  mov %rax, 8(%rsp)
  call_back
  mov 8(%rsp), %r11
  mov -8(%r11), %rbp
  lea (%r11), %rsp
  ret

// It runs on the stack whose top is in `borrowed_stack`.
function BorrowsAStack
  push %rbx
  mov %rsp, %rbx
  mov borrowed_stack@GOTPCREL(%rip), %rax
  mov (%rax), %rsp
  sub $128, %rsp
  mov %rbx, 120(%rsp)
  xor %ebx, %ebx
  call_back
  mov 120(%rsp), %rsp
  pop %rbx
  ret

.comm borrowed_stack, 8, 8

// The code after the call to Dies leaves cleanly, but from a larger frame.
function FallsIntoAStranger
  push %rbx
  call_back
  test %rsp, %rsp
  jz 1f
  pop %rbx
  ret
1:
  call Dies
  add $16, %rsp
  pop %rbx
  ret
Dies:
  ud2

// Only a walk from the entry finds this frame. The callback must not return.
function LoopsForever
  push %rbx
  call 1f
  ud2
1:
  push %rbp
  sub $32, %rsp
  xor %ebp, %ebp
  call_back
2:
  jmp 2b

function OpaqueWithFramePointer
  push %rbp
  mov %rsp, %rbp
  vanish
  call_back
  vanish
  pop %rbp
  ret

// rbp is still the caller's, so a frame-pointer step would skip that.
function OpaqueWithoutFramePointer
  push $0
  vanish
  call_back
  vanish
  pop %rcx
  ret

// rbp points to something on the stack that is no frame record.
function OpaqueWithDataInFp
  push %rbp
2:
  lea 2b(%rip), %rax
  push %rax
  push %rbp
  mov %rsp, %rbp
  vanish
  call_back
  vanish
  add $16, %rsp
  pop %rbp
  ret

// What a signal handler returns to where libc is not asked, as in Go.
function SignalReturn
  mov $15, %eax
  syscall

.section .note.GNU-stack, "", @progbits
