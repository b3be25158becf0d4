#include "base/memory/checked_memory.h"

#include <sys/uio.h>

#include <cerrno>

#include "base/address_range.h"
#include "base/os/file.h"
#include "base/os/sandbox.h"
#include "base/syscall.h"

namespace unspool {
namespace {

__attribute__((no_sanitize("address", "thread"))) bool ProbeThenLoad(
    uint64_t address, void* out, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    const uint64_t next = address + i;
    if ((i == 0 || next % cpu::kMinPageSize == 0) && !IsReadable(next)) {
      return false;
    }
    // Volatile, or the loop becomes a call to a sanitizer's memcpy.
    static_cast<uint8_t*>(out)[i] =
        *reinterpret_cast<const volatile uint8_t*>(next);
  }
  return true;
}

// Fails where /proc is absent, is not the kernel's, or is closed to a process
// that has changed its user.
bool OpenOwnMemory(File& memory) {
  const uint64_t known = reinterpret_cast<uint64_t>(&memory);
  uint64_t copy = 0;
  return memory.Open("/proc/thread-self/mem") == 0 &&
         memory.Read(reinterpret_cast<uint64_t>(&known), &copy, sizeof copy) &&
         copy == known;
}

// It probes first, because the mem file in /proc would also give pages that the
// process may not read.
bool ProbeThenRead(const File& memory, uint64_t address, void* out,
                   size_t size) {
  for (size_t i = 0; i < size;
       i += cpu::kMinPageSize - (address + i) % cpu::kMinPageSize) {
    if (!IsReadable(address + i)) return false;
  }
  return memory.Read(address, out, size);
}

}  // namespace

bool IsReadable(uint64_t address) {
  // The kernel reads the signal set before it rejects the invalid `how`, so the
  // error tells whether the read worked. A null set it would not read at all.
  constexpr int kInvalidHow = -1;
  constexpr uint64_t kSignalSetSize = 8;
  const uint64_t set = AlignDown(address, kSignalSetSize);
  return set != 0 && Syscall(SYS_rt_sigprocmask, kInvalidHow, set, nullptr,
                             kSignalSetSize) == -EINVAL;
}

bool ReadChecked(const void* /*context*/, uint64_t address, void* out,
                 size_t size) {
  const bool is_sandboxed = IsSandboxed();
  if (!is_sandboxed) {
    const iovec local = {out, size};
    const iovec remote = {reinterpret_cast<void*>(address), size};
    // By thread ID: the process ID stops working once the main thread exits.
    const int64_t copied = Syscall(SYS_process_vm_readv, Syscall(SYS_gettid),
                                   &local, 1, &remote, 1, 0);
    if (copied >= 0 || copied == -EFAULT) {
      return copied == static_cast<int64_t>(size);
    }
  }
  // A sandbox that the program has entered by itself often kills for openat.
  if (File memory;
      (!is_sandboxed || WasSandboxedAtStart()) && OpenOwnMemory(memory))
    return ProbeThenRead(memory, address, out, size);
  return ProbeThenLoad(address, out, size);
}

}  // namespace unspool
