// What base/ needs to know about AArch64. Signal-safe.
#ifndef UNSPOOL_BASE_AARCH64_CPU_H_
#define UNSPOOL_BASE_AARCH64_CPU_H_

#include <cstddef>
#include <cstdint>

namespace unspool::cpu {

// Protection is uniform within any aligned span of this size. Pages may also
// have 16 or 64 KiB.
inline constexpr uint64_t kMinPageSize = 4096;

// EM_AARCH64.
inline constexpr uint16_t kElfMachine = 183;

// Whether a call leaves its return address on top of the stack.
inline constexpr bool kCallPushes = false;
inline constexpr size_t kMaxInstructionSize = 4;

// The last page of user space, with 48 bits and pages of 4 KiB.
inline constexpr uint64_t kReturnProbeTrampoline =
    (uint64_t{1} << 48) - kMinPageSize;

// A code address less any signature in its high bits. A CPU without pointer
// authentication takes xpaclri for a no-op, so CFI need not say what is signed.
inline uint64_t StripPointer(uint64_t address) {
  register uint64_t x30 asm("x30") = address;
  asm("hint #7" : "+r"(x30));
  return x30;
}

// Returns the kernel's result, which is -errno on failure. Going around libc
// keeps errno, and avoids cancellation points and interposed wrappers.
inline int64_t RawSyscall(int64_t number, uint64_t a, uint64_t b, uint64_t c,
                          uint64_t d, uint64_t e, uint64_t f) {
  register int64_t x8 asm("x8") = number;
  register uint64_t x0 asm("x0") = a;
  register uint64_t x1 asm("x1") = b;
  register uint64_t x2 asm("x2") = c;
  register uint64_t x3 asm("x3") = d;
  register uint64_t x4 asm("x4") = e;
  register uint64_t x5 asm("x5") = f;
  asm volatile("svc #0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return static_cast<int64_t>(x0);
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_BASE_AARCH64_CPU_H_
