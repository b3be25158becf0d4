#include "unwind/self/known_modules.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstring>

#include "base/hash.h"
#include "base/memory/lazy_mapping.h"
#include "unwind/self/rule_cache.h"

namespace unspool {
namespace {

// A seqlock that nobody waits for: a reader or writer that meets a writer gives
// up. A writer that never returns costs one slot.
class Slot {
 public:
  bool unused() const { return version_.load(std::memory_order_relaxed) == 0; }
  bool MayHold(uint64_t header) const {
    static_assert(offsetof(Module, identity.placement.header) == 0);
    return words_[0].load(std::memory_order_relaxed) == header;
  }

  // Reads a Module, or just the ModuleIdentity at its start.
  template <typename T>
  bool Read(T* out) const {
    // Pairs with the release at the end of Write.
    const uint64_t version = version_.load(std::memory_order_acquire);
#pragma GCC unroll 6
    for (size_t i = 0; i < sizeof(T) / 8; ++i) {
      const uint64_t word = words_[i].load(std::memory_order_relaxed);
      std::memcpy(reinterpret_cast<char*>(out) + 8 * i, &word, 8);
    }
    // Pairs with the fence in Write.
    std::atomic_thread_fence(std::memory_order_acquire);
    return version != 0 && version % 2 == 0 &&
           version_.load(std::memory_order_relaxed) == version;
  }

  bool Write(const Module& module, ModuleSlot module_slot) {
    uint64_t version = version_.load();
    ModuleIdentity old;
    const bool had_module = Read(&old);
    if (version % 2 != 0 ||
        !version_.compare_exchange_strong(version, version + 1)) {
      return false;
    }
    std::atomic_thread_fence(std::memory_order_release);
    if (had_module && old != module.identity) {
      rule_cache.ForgetValues(CachedRule::kSlotMask, module_slot);
    }
    for (size_t i = 0; i < sizeof module / 8; ++i) {
      uint64_t word;
      std::memcpy(&word, reinterpret_cast<const char*>(&module) + 8 * i, 8);
      words_[i].store(word, std::memory_order_relaxed);
    }
    version_.store(version + 2, std::memory_order_release);
    return true;
  }

  // Whether its module holds `address` now, and is `wanted` unless that is
  // null.
  bool IsLoadedAt(uint64_t address, Pinned pinned,
                  const ModuleIdentity* wanted) const {
    const uint64_t loader_version = LoaderVersion();
    const uint64_t stamp =
        loader_version << 32 ^ version_.load(std::memory_order_acquire);
    ModuleIdentity identity;
    if (wanted != nullptr && !(Read(&identity) && identity == *wanted))
      return false;
    if (loader_version != 0 &&
        loaded_stamp_.load(std::memory_order_relaxed) == stamp) [[likely]]
      return true;
    if (!Read(&identity) || (wanted != nullptr && identity != *wanted) ||
        !unspool::IsLoadedAt(
            identity, address,
            pinned == Pinned::kYes ? PinningOfLiveFrames() : pinned))
      return false;
    // If the slot or the loader has changed meanwhile, this never matches.
    loaded_stamp_.store(stamp, std::memory_order_relaxed);
    return true;
  }

 private:
  std::atomic<uint64_t> version_ = 0;
  // The versions of the loader and of this slot when its module was last found
  // to be loaded. It orders nothing.
  mutable std::atomic<uint64_t> loaded_stamp_ = 0;
  std::atomic<uint64_t> words_[sizeof(Module) / 8] = {};
};

// Indexed by module slot; kPermanentSlot's is not used.
using Slots = std::array<Slot, CachedRule::kSlotMask + 1>;
constinit LazyMapping<Slots> module_slots;
std::atomic<uint32_t> eviction_count = 0;

constexpr uint32_t kSlotsPerModule = 8;

// The `choice`th of the slots that a module may take.
ModuleSlot Candidate(uint64_t header, uint32_t choice) {
  return 1 + (HashWords({header}) + choice) % CachedRule::kSlotMask;
}

std::optional<ModuleSlot> SlotHolding(const Slots& slots,
                                      const ModuleIdentity& identity) {
  for (uint32_t i = 0; i < kSlotsPerModule; ++i) {
    const ModuleSlot module_slot = Candidate(identity.placement.header, i);
    ModuleIdentity held;
    if (slots[module_slot].MayHold(identity.placement.header) &&
        slots[module_slot].Read(&held) && held == identity) {
      return module_slot;
    }
  }
  return std::nullopt;
}

// Not inlined, so that its locals are off the stack while a module is
// described.
[[gnu::noinline]] bool IsStillLoaded(const Slot& slot,
                                     const ModuleIdentity& identity,
                                     uint64_t address, Pinned pinned) {
  return slot.IsLoadedAt(address, pinned, &identity);
}

std::optional<ModuleSlot> TakeSlot(Slots& slots, const Module& module) {
  const uint64_t header = module.identity.placement.header;
  uint32_t choice = 0;
  while (choice < kSlotsPerModule &&
         !slots[Candidate(header, choice)].unused()) {
    ++choice;
  }
  if (choice == kSlotsPerModule) {
    choice = eviction_count.fetch_add(1, std::memory_order_relaxed) %
             kSlotsPerModule;
  }
  const ModuleSlot module_slot = Candidate(header, choice);
  if (!slots[module_slot].Write(module, module_slot)) return std::nullopt;
  return module_slot;
}

}  // namespace

void ReserveKnownModules() { module_slots.Map(); }

bool FindModule(uint64_t address, Pinned pinned, Module* module) {
  const std::optional<LoadedObject> object = FindLoadedObject(address);
  if (!object) return false;
  const uint64_t header = object->placement.header;
  const Slots* const slots = module_slots.IfMapped();
  for (uint32_t i = 0; slots != nullptr && i < kSlotsPerModule; ++i) {
    const Slot& slot = (*slots)[Candidate(header, i)];
    if (slot.MayHold(header) && slot.Read(module) &&
        module->identity.placement == object->placement &&
        (module->permanent ||
         IsStillLoaded(slot, module->identity, address, pinned))) {
      return module->mapping.Contains(address);
    }
  }

  if (!DescribeLoaded(*object, pinned, module)) return false;
  if (module->StaysLoaded(pinned)) {
    if (!module->can_be_remembered())
      module->identity.build_id_prefix[0] = LoaderVersion();
    RememberModule(*module);
  }
  return module->mapping.Contains(address);
}

void RememberModule(const Module& module) {
  if (!module.can_be_remembered()) return;
  Slots* const slots = module_slots.MapIfAllowed();
  if (slots == nullptr) return;
  if (const std::optional<ModuleSlot> module_slot =
          SlotHolding(*slots, module.identity)) {
    (*slots)[*module_slot].Write(module, *module_slot);
  } else {
    TakeSlot(*slots, module);
  }
}

std::optional<ModuleSlot> SlotOf(const Module& module) {
  if (module.permanent) return kPermanentSlot;
  if (!module.can_be_remembered()) return std::nullopt;
  Slots* const slots = module_slots.MapIfAllowed();
  if (slots == nullptr) return std::nullopt;
  const std::optional<ModuleSlot> module_slot =
      SlotHolding(*slots, module.identity);
  return module_slot ? module_slot : TakeSlot(*slots, module);
}

// Every capture through a library that can be closed pays for this.
[[gnu::flatten]] bool SlotIsLoadedAt(ModuleSlot module_slot, uint64_t address,
                                     Pinned pinned) {
  const Slots* const slots = module_slots.IfMapped();
  return slots != nullptr &&
         (*slots)[module_slot].IsLoadedAt(address, pinned, nullptr);
}

}  // namespace unspool
