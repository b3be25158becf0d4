#include "unwind/self/thread_stack.h"

#include <pthread.h>

#include "base/auxv.h"
#include "base/cpu.h"
#include "base/memory/checked_memory.h"

namespace unspool {
namespace {

// The kernel keeps a gap below this stack, so probing finds its end. It is
// never unmapped, so a thread that takes it for its own only loses speed.
AddressRange StackOfMainThread() {
  constexpr uint64_t kMaxSize = uint64_t{256} << 20;
  const uint64_t top = AlignDown(AuxiliaryValue(AT_RANDOM), 16);
  if (top < kMaxSize) return {1, 1};
  return {top - kMaxSize, top};
}

}  // namespace

// glibc puts a thread's descriptor at the top of its stack, and records the
// stack's address, size and guard size side by side in it. pthread_getattr_np
// would return them, but allocates. Their offset is private, so look for three
// words that describe a block with the descriptor at its top. Probing alone
// would not do: without a guard page, a fiber's stack may lie directly below.
AddressRange ThreadStack::DescribedBy(uint64_t descriptor) {
  constexpr uint64_t kBytesToSearch = 2048;
  constexpr uint64_t kMinDescriptorSize = 1024;
  // On AArch64, thread-local variables lie there.
  constexpr uint64_t kMaxSpaceAboveDescriptor = 256 << 10;
  constexpr uint64_t kMinStackSize = 16 << 10;

  for (uint64_t field = descriptor; field < descriptor + kBytesToSearch;
       field += 8) {
    if ((field + 16) % cpu::kMinPageSize == 0 && !IsReadable(field + 16)) break;
    const auto block =
        AddressRange::Sized(LoadWord(field), LoadWord(field + 8));
    const uint64_t guard_size = LoadWord(field + 16);
    if (block.start >= kMinStackSize && block.size() >= kMinStackSize &&
        block.Contains(descriptor, kMinDescriptorSize) &&
        block.end - descriptor <= kMaxSpaceAboveDescriptor &&
        guard_size % cpu::kMinPageSize == 0 &&
        guard_size < descriptor - block.start) {
      return {block.start + guard_size, descriptor};
    }
  }
  return {};
}

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadStack::Bounds
    ThreadStack::bounds_ = {};

// A nested capture may get further while this one is interrupted, and then have
// its progress overwritten. That only costs it the probes again.
AddressRange ThreadStack::ProveDownTo(uint64_t address) {
  if (Proven().end == 0) {
    AddressRange stack = DescribedBy(pthread_self());
    if (stack.empty()) stack = StackOfMainThread();
    bounds_.limit.store(stack.start, std::memory_order_relaxed);
    bounds_.proven.store(stack.end, std::memory_order_relaxed);
    bounds_.top.store(stack.end, std::memory_order_release);
  }

  const AddressRange unproven = {bounds_.limit.load(std::memory_order_relaxed),
                                 Proven().start};
  if (!unproven.Contains(address)) return Proven();

  // Upwards, because probing below the main thread's stack makes it grow.
  const uint64_t first_page = AlignDown(address, cpu::kMinPageSize);
  const uint64_t readable_from = std::max(first_page, unproven.start);
  for (uint64_t page = first_page; page < unproven.end;
       page += cpu::kMinPageSize) {
    if (!IsReadable(page)) {
      bounds_.limit.store(page + cpu::kMinPageSize, std::memory_order_relaxed);
      return Proven();
    }
  }
  bounds_.proven.store(readable_from, std::memory_order_relaxed);
  return Proven();
}

}  // namespace unspool
