#include "unwind/stack_memory.h"

namespace unspool {

AddressRange StackMemory::FindDirectRange(uint64_t address) {
  if (prove_ == nullptr) return {};
  own_ = prove_(address);
  if (own_.Contains(address)) return own_;
  return running_.Contains(address) ? running_ : AddressRange{};
}

void StackMemory::AddToRunningStack(uint64_t sp, uint64_t size) {
  if (!IsNearRunningStack(sp) || IsOwnStack(sp)) return;
  // A root frame may reach the first word above its stack, so the first word of
  // a page proves nothing.
  if (!running_.Contains(sp)) {
    const uint64_t page = AlignDown(sp, cpu::kMinPageSize);
    if (sp == page || !IsReadable(page)) return;
    running_ = AddressRange::Sized(page, cpu::kMinPageSize);
  }
  if (!IsNearRunningStack(sp + size)) return;
  while (sp + size > running_.end + 8 && IsReadable(running_.end))
    running_.end += cpu::kMinPageSize;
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
