// The memory that one walk reads. Signal-safe.
#ifndef UNSPOOL_BASE_STACK_MEMORY_H_
#define UNSPOOL_BASE_STACK_MEMORY_H_

#include <cstddef>
#include <cstdint>

#include "base/address_range.h"
#include "base/byte_source.h"
#include "base/checked_memory.h"
#include "base/copier.h"
#include "base/cpu.h"
#include "base/thread_stack.h"

namespace unspool {

// Loads directly from the two stacks that cannot go away during a capture: the
// thread's own, and the one that the capture runs on. Everything else is copied
// by the kernel.
//
// Nothing says where an alternate or fiber stack ends, and the readable page
// above it may be one that another thread is about to unmap. So of that stack,
// only pages that are known to hold a live frame are loaded directly.
class StackMemory {
 public:
  // `capture_sp` is any live address on the stack that the capture runs on.
  explicit StackMemory(uint64_t capture_sp)
      : own_(ThreadStack::Proven()),
        running_{capture_sp, AlignUp(capture_sp + 1, cpu::kMinPageSize)} {}

  // The range around `address` that may be loaded directly. Empty if there is
  // none. It may end before the stack does.
  AddressRange DirectRange(uint64_t address) {
    return own_.Contains(address) ? own_ : FindDirectRange(address);
  }

  bool IsOwnStack(uint64_t address) {
    return DirectRange(address).Contains(address) && own_.Contains(address);
  }

  // Whether a frame at `sp` could be on one of those two stacks.
  bool MayBeLive(uint64_t sp) {
    return !DirectRange(sp).empty() || IsNearRunningStack(sp);
  }

  // Call it for a frame in known code that was reached from live frames alone.
  // `size` is 0 if it depends on a register, which may have been smashed.
  void NoteLiveFrame(uint64_t sp, uint64_t size) {
    if (!own_.Contains(sp)) AddToRunningStack(sp, size);
  }

  bool ReadWord(uint64_t address, uint64_t* out) {
    if (own_.Contains(address, 8)) [[likely]] {
      *out = LoadWord(address);
      return true;
    }
    return Read(address, out, 8);
  }

  Copier copier() {
    return {[](const void* self, uint64_t address, void* out, size_t size) {
              return static_cast<StackMemory*>(const_cast<void*>(self))
                  ->Read(address, out, size);
            },
            this};
  }

  // Where the last failed read was.
  uint64_t failed_address() const { return failed_address_; }

 private:
  // A walk moves up a stack in small steps. An address further off than this
  // is more likely in some other mapping.
  bool IsNearRunningStack(uint64_t address) const {
    constexpr uint64_t kMaxStride = 16 << 10;
    return AddressRange{running_.start, running_.end + kMaxStride}.Contains(
        address);
  }

  AddressRange FindDirectRange(uint64_t address);
  void AddToRunningStack(uint64_t sp, uint64_t size);
  bool Read(uint64_t address, void* out, size_t size);

  AddressRange own_;
  AddressRange running_;
  uint64_t failed_address_ = 0;
  ByteSource elsewhere_{kAllAddresses, CheckedCopier()};
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_STACK_MEMORY_H_
