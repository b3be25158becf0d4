// What base/ needs to know about x86-64. Signal-safe.
#ifndef UNSPOOL_BASE_X86_64_CPU_H_
#define UNSPOOL_BASE_X86_64_CPU_H_

#include <cstddef>
#include <cstdint>

namespace unspool::cpu {

// Protection is uniform within any aligned span of this size.
inline constexpr uint64_t kMinPageSize = 4096;

// EM_X86_64.
inline constexpr uint16_t kElfMachine = 62;

// Whether a call leaves its return address on top of the stack.
inline constexpr bool kCallPushes = true;
inline constexpr size_t kMaxInstructionSize = 15;

// The kernel's xol_add_vma asks for the last page of user space. It gets
// another only if that is taken, as it is without address randomisation.
inline constexpr uint64_t kReturnProbeTrampoline =
    (uint64_t{1} << 47) - 2 * kMinPageSize;

// A code address less any signature in its high bits.
inline uint64_t StripPointer(uint64_t address) { return address; }

// Returns the kernel's result, which is -errno on failure. Going around libc
// keeps errno, and avoids cancellation points and interposed wrappers.
inline int64_t RawSyscall(int64_t number, uint64_t a, uint64_t b, uint64_t c,
                          uint64_t d, uint64_t e, uint64_t f) {
  register uint64_t r10 asm("r10") = d;
  register uint64_t r8 asm("r8") = e;
  register uint64_t r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_BASE_X86_64_CPU_H_
