// System calls that leave errno alone. Signal-safe.
#ifndef UNSPOOL_BASE_SYSCALL_H_
#define UNSPOOL_BASE_SYSCALL_H_

#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/cpu.h"

// Of Linux 5.8 and 5.9, for older headers. New calls have one number on all
// CPUs.
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif

namespace unspool {

// CLOSE_RANGE_UNSHARE.
inline constexpr int kCloseRangeUnshare = 2;

template <typename T>
uint64_t SyscallArgument(T value) {
  if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return reinterpret_cast<uint64_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

// Returns -errno on failure.
template <typename... Arguments>
int64_t Syscall(int64_t number, Arguments... arguments) {
  const uint64_t words[6] = {SyscallArgument(arguments)...};
  return cpu::RawSyscall(number, words[0], words[1], words[2], words[3],
                         words[4], words[5]);
}

inline uint32_t ProcessId() { return Syscall(SYS_getpid); }
inline uint32_t ThreadId() { return Syscall(SYS_gettid); }

// Fresh zeroed pages, or null. They lie at `hint` if that is free.
inline void* MapPages(size_t size, int extra_flags = 0, uint64_t hint = 0) {
  const int64_t result =
      Syscall(SYS_mmap, hint, size, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | extra_flags, -1, 0);
  return result < 0 ? nullptr : reinterpret_cast<void*>(result);
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_SYSCALL_H_
