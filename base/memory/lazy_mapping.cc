#include "base/memory/lazy_mapping.h"

#include <sys/prctl.h>

#include <algorithm>
#include <cstdint>

#include "base/address_range.h"
#include "base/os/sandbox.h"
#include "base/syscall.h"

namespace unspool {
namespace {

// A thread never leaves a sandbox, so it need not ask again.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_in_sandbox =
    false;

constinit std::atomic<uint64_t> hinted_bytes = 0;

// Left to itself, the kernel would fill the hole that munmap or dlclose has
// just made. The program may mean to map there again, or may have crashed
// there. So this suggests a distant place, which the kernel ignores if it is
// taken.
uint64_t DistantAddress(size_t size) {
  constexpr uint64_t kDistance = uint64_t{16} << 30;
  // Far above the heap of an executable that is linked at a low address.
  constexpr uint64_t kMinOrigin = uint64_t{256} << 30;
  constexpr uint64_t kMaxPageSize = 64 << 10;
  const uint64_t origin =
      std::max(reinterpret_cast<uint64_t>(&hinted_bytes), kMinOrigin);
  return AlignDown(origin - kDistance, kMaxPageSize) +
         hinted_bytes.fetch_add(AlignUp(size, kMaxPageSize),
                                std::memory_order_relaxed) %
             (kDistance / 2);
}

}  // namespace

bool CaptureMayMap() {
  // IsSandboxed alone also holds where the kernel or QEMU has no seccomp.
  if (!is_in_sandbox && Syscall(SYS_prctl, PR_GET_NO_NEW_PRIVS) != 0 &&
      IsSandboxed()) {
    is_in_sandbox = true;
  }
  return !is_in_sandbox;
}

void* MapOnce(std::atomic<void*>& slot, size_t size) {
  void* held = slot.load();
  if (held != nullptr) return held;
  void* const pages = MapPages(size, 0, DistantAddress(size));
  if (pages == nullptr) return slot.load();
  if (slot.compare_exchange_strong(held, pages)) return pages;
  // Another thread or a nested capture was quicker.
  Syscall(SYS_munmap, pages, size);
  return held;
}

}  // namespace unspool
