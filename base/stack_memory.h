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
  AddressRange FindDirectRange(uint64_t address);
  bool Read(uint64_t address, void* out, size_t size);

  AddressRange own_;
  AddressRange running_;
  bool running_is_whole_ = false;
  uint64_t failed_address_ = 0;
  ByteSource elsewhere_{kAllAddresses, CheckedCopier()};
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_STACK_MEMORY_H_
