// Issues the handles of JIT registrations. Guarded by the writer lock.
#ifndef UNSPOOL_JITREG_REGISTRY_HANDLE_TABLE_H_
#define UNSPOOL_JITREG_REGISTRY_HANDLE_TABLE_H_

#include <unspool/jit.h>

#include <cstdint>
#include <span>

#include "base/memory/scratch_vector.h"
#include "base/sync/block.h"

namespace unspool::jitreg {

// A handle is a slot's index and its generation, so a stale one never matches.
class HandleTable {
 public:
  struct Slot {
    // Null while the slot is free.
    Block* record;
    uint32_t generation;
    unspool_jit_source source;
    uint32_t next_free;
  };

  // 0 if memory runs out. The caller sets the slot's record, or releases it.
  unspool_jit_handle Issue(unspool_jit_source source) {
    if (first_free_ == kNoSlot) {
      const size_t index = slots_.size();
      if (index == kNoSlot || !slots_.Resize(index + 1)) return 0;
      slots_[index] = {nullptr, 1, source, kNoSlot};
      first_free_ = index;
    }
    const uint32_t index = first_free_;
    first_free_ = slots_[index].next_free;
    slots_[index].source = source;
    return uint64_t{slots_[index].generation} << 32 | index;
  }

  // Null unless the handle is live and was issued for `source`.
  Slot* Find(unspool_jit_source source, unspool_jit_handle handle) {
    const auto index = static_cast<uint32_t>(handle);
    if (index >= slots_.size()) return nullptr;
    Slot& slot = slots_[index];
    return slot.record != nullptr && slot.generation == handle >> 32 &&
                   slot.source == source
               ? &slot
               : nullptr;
  }

  Slot& operator[](unspool_jit_handle issued) {
    return slots_[static_cast<uint32_t>(issued)];
  }

  void Release(unspool_jit_handle issued) {
    Slot& slot = (*this)[issued];
    slot.record = nullptr;
    // A slot that has used up its generations is not used again.
    if (++slot.generation == 0) return;
    slot.next_free = first_free_;
    first_free_ = static_cast<uint32_t>(issued);
  }

  std::span<const Slot> slots() const { return {slots_.begin(), slots_.end()}; }

 private:
  static constexpr uint32_t kNoSlot = UINT32_MAX;

  ScratchVector<Slot> slots_;
  uint32_t first_free_ = kNoSlot;
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_REGISTRY_HANDLE_TABLE_H_
