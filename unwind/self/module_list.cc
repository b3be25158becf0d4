#include "unwind/self/module_list.h"

#include <algorithm>
#include <climits>

#include "base/auxv.h"
#include "base/hash.h"
#include "base/memory/byte_cursor.h"
#include "base/memory/byte_source.h"

namespace unspool {
namespace {

// Decides which entries of the loader's list were loaded at start-up. They come
// first: all up to the loader itself, and then those that one before them
// needs.
class StartUpTracker {
 public:
  explicit StartUpTracker(MemoryReader memory)
      : bytes_(kAllAddresses, memory) {}

  // Call it for each entry in order.
  bool IsStartUp(const link_map& map) {
    if (past_start_up_) return false;
    const uint64_t name =
        HashOfFileName(reinterpret_cast<uint64_t>(map.l_name));
    if (past_loader_ && (!Has(needed_, name) || Has(provided_, name))) {
      past_start_up_ = true;
      return false;
    }
    provided_.Append(name);
    ReadDynamicSection(map);
    // With no AT_BASE, the program is static or was started by `ld.so PROGRAM`.
    const uint64_t loader = AuxiliaryValue(AT_BASE);
    if (loader == 0 || map.l_addr == loader) past_loader_ = true;
    if (!provided_.ok()) past_start_up_ = true;
    return true;
  }

 private:
  static constexpr uint64_t kMaxDynamicSize = 1 << 20;

  static bool Has(const ScratchVector<uint64_t>& hashes, uint64_t hash) {
    return std::ranges::find(hashes, hash) != hashes.end();
  }

  // Of what follows the last slash.
  uint64_t HashOfFileName(uint64_t path) {
    uint64_t hash = 0;
    ByteCursor cursor(bytes_, AddressRange::Sized(path, PATH_MAX));
    while (const auto next = cursor.Read<uint8_t>()) {
      hash = next == '/' ? 0 : HashWords({hash, next});
    }
    return hash;
  }

  template <typename Visitor>
  void ForEachDynamicEntry(const link_map& map, Visitor visit) {
    ByteCursor cursor(bytes_,
                      AddressRange::Sized(reinterpret_cast<uint64_t>(map.l_ld),
                                          kMaxDynamicSize));
    for (auto entry = cursor.Read<Elf64_Dyn>(); entry.d_tag != DT_NULL;
         entry = cursor.Read<Elf64_Dyn>()) {
      visit(entry.d_tag, entry.d_un.d_val);
    }
  }

  void ReadDynamicSection(const link_map& map) {
    uint64_t strings = 0;
    ForEachDynamicEntry(map, [&](int64_t tag, uint64_t value) {
      // The loader relocates this entry, unless the section is read-only.
      if (tag == DT_STRTAB)
        strings = value + (value < map.l_addr ? map.l_addr : 0);
    });
    ForEachDynamicEntry(map, [&](int64_t tag, uint64_t value) {
      if (tag == DT_NEEDED) needed_.Append(HashOfFileName(strings + value));
      if (tag == DT_SONAME) provided_.Append(HashOfFileName(strings + value));
    });
  }

  ByteSource bytes_;
  ScratchVector<uint64_t> needed_;
  ScratchVector<uint64_t> provided_;
  bool past_loader_ = false;
  bool past_start_up_ = false;
};

}  // namespace

void ListModules(MemoryReader memory, ScratchVector<LinkMapEntry>* objects) {
  constexpr int kMaxAttempts = 8;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    objects->Resize(0);
    objects->Append({ProgramObject(), true});
    if (const auto vdso = VdsoObject()) objects->Append({*vdso, true});

    StartUpTracker tracker(memory);
    const auto list = [&](uint64_t address, const link_map& map) {
      const bool permanent = tracker.IsStartUp(map);
      const auto object =
          HasFindObject() || permanent
              ? FindLoadedObject(reinterpret_cast<uint64_t>(map.l_ld))
              : LoadedObject{{map.l_addr}, address};
      if (object && object->link_map == address) {
        objects->Append({*object, permanent});
      }
    };
    if (ForEachLinkMap(memory, list)) return;
  }
}

}  // namespace unspool
