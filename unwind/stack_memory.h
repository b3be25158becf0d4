// The memory that one walk reads. Signal-safe.
#ifndef UNSPOOL_UNWIND_STACK_MEMORY_H_
#define UNSPOOL_UNWIND_STACK_MEMORY_H_

#include <cstddef>
#include <cstdint>

#include "base/address_range.h"
#include "base/cpu.h"
#include "base/memory/byte_source.h"
#include "base/memory/checked_memory.h"
#include "base/memory/memory_reader.h"

namespace unspool {

// In this process, it loads directly from the two stacks that cannot go away
// during a capture: the thread's own, and the one that the capture runs on.
// Everything else is copied by the kernel.
//
// Nothing says where an alternate or fiber stack ends, and the readable page
// above it may be one that another thread is about to unmap. So of that stack,
// only pages that are known to hold a live frame are loaded directly.
class StackMemory {
 public:
  // See ThreadStack::ProveDownTo.
  using Prover = AddressRange (*)(uint64_t address);

  // For another address space, of which nothing is loaded directly. `extent` is
  // what is known to be stack, and must outlive this.
  StackMemory(MemoryReader reader, AddressRange readable,
              const AddressRange* extent)
      : elsewhere_(readable, reader), extent_(extent) {}

  // For this process. `own` is the proven part of the thread's stack, and
  // `capture_sp` is any live address on the stack that the capture runs on.
  StackMemory(AddressRange own, Prover prove, uint64_t capture_sp)
      : own_(own),
        running_{capture_sp, AlignUp(capture_sp + 1, cpu::kMinPageSize)},
        prove_(prove),
        elsewhere_(kAllAddresses, CheckedReader()) {}

  // The range around `address` that may be loaded directly. Empty if there is
  // none. It may end before the stack does.
  AddressRange DirectRange(uint64_t address) {
    return own_.Contains(address) ? own_ : FindDirectRange(address);
  }

  // What is known to be stack around `sp`, and so to hold no code.
  AddressRange ExtentAround(uint64_t sp) {
    return extent_ != nullptr && extent_->Contains(sp) ? *extent_
                                                       : DirectRange(sp);
  }

  // Whether a step down from `sp` leads from another stack back to the thread's
  // own. In another address space, only the distance can tell.
  bool ReturnsToOwnStack(uint64_t sp, uint64_t caller_sp) {
    constexpr uint64_t kLeastDistance = 64 << 10;
    return prove_ != nullptr ? IsOwnStack(caller_sp) && !IsOwnStack(sp)
                             : sp - caller_sp >= kLeastDistance;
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

  MemoryReader reader() {
    return {[](const void* self, uint64_t address, void* out, size_t size) {
              return static_cast<StackMemory*>(const_cast<void*>(self))
                  ->Read(address, out, size);
            },
            this};
  }

  // Where the last failed read was.
  uint64_t failed_address() const { return failed_address_; }

 private:
  bool IsOwnStack(uint64_t address) {
    return DirectRange(address).Contains(address) && own_.Contains(address);
  }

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
  Prover prove_ = nullptr;
  ByteSource elsewhere_;
  const AddressRange* extent_ = nullptr;
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_STACK_MEMORY_H_
