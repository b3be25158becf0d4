#include "base/stack_memory.h"

namespace unspool {

AddressRange StackMemory::FindDirectRange(uint64_t address) {
  own_ = ThreadStack::ProveDownTo(address);
  if (own_.Contains(address)) return own_;

  // A walk moves up a stack in small steps. An address further off than this
  // is more likely in some other mapping, which its owner may unmap.
  constexpr uint64_t kMaxStride = 16 << 10;
  if (address >= running_.end && address - running_.end < kMaxStride) {
    while (!running_is_whole_ && address >= running_.end) {
      running_is_whole_ = !IsReadable(running_.end);
      if (!running_is_whole_) running_.end += cpu::kMinPageSize;
    }
  }
  return running_.Contains(address) ? running_ : AddressRange{};
}

bool StackMemory::Read(uint64_t address, void* out, size_t size) {
  if (size <= 8 && DirectRange(address).Contains(address, 8)) {
    const uint64_t word = LoadWord(address);
    std::memcpy(out, &word, size);
    return true;
  }
  if (elsewhere_.Read(address, out, size)) return true;
  failed_address_ = address;
  return false;
}

}  // namespace unspool
