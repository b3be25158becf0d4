// Asks the dynamic loader what is where, without its locks. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_LOADER_H_
#define UNSPOOL_UNWIND_SELF_LOADER_H_

#include <link.h>

#include <cstdint>
#include <optional>

#include "base/memory/memory_reader.h"
#include "unwind/module.h"

namespace unspool {

struct LoadedObject {
  Placement placement;
  // 0 for the program and the vDSO, which the kernel loaded.
  uint64_t link_map = 0;
};

LoadedObject ProgramObject();
std::optional<LoadedObject> VdsoObject();

// The object that may hold `address`. Unless HasFindObject(), this is only the
// nearest one below it, and costs system calls.
std::optional<LoadedObject> FindLoadedObject(uint64_t address);

// Whether glibc has _dl_find_object, as it does from 2.35.
bool HasFindObject();
// Requires HasFindObject(). Quicker than FindLoadedObject, for libraries only.
std::optional<LoadedObject> FindLibrary(uint64_t address);
// Makes the library act as it does on an older glibc.
void IgnoreFindObjectForTesting();

// If true, the object can never be unloaded. It is false for some start-up
// libraries too.
bool IsLoadedAtStartUp(const LoadedObject& object);

// glibc unmaps a library before _dl_find_object forgets it. In between, other
// code can be mapped there and run, and is taken for the library. So call this
// before trusting _dl_find_object.
bool IsClosingLibrary();

// A number that changes whenever a library is loaded or unloaded, and never
// comes back. 0 while that is under way, and where glibc's counters are not
// known.
uint64_t LoaderVersion();

uint64_t FirstLinkMap();

// Calls visit(address, link_map) along the loader's list while another thread
// may be changing it. Returns false if a concurrent change broke the traversal.
// It starts behind `after`, an entry that stays, or else at the first.
template <typename Visitor>
bool ForEachLinkMap(MemoryReader memory, Visitor visit,
                    const link_map* after = nullptr) {
  constexpr int kMaxObjects = 1 << 16;
  auto previous = reinterpret_cast<uint64_t>(after);
  uint64_t address = after != nullptr
                         ? reinterpret_cast<uint64_t>(__atomic_load_n(
                               &after->l_next, __ATOMIC_RELAXED))
                         : FirstLinkMap();
  for (int i = 0; i < kMaxObjects && address != 0; ++i) {
    link_map map;
    if (!memory.Read(address, &map) ||
        reinterpret_cast<uint64_t>(map.l_prev) != previous) {
      return false;
    }
    visit(address, map);
    previous = address;
    address = reinterpret_cast<uint64_t>(map.l_next);
  }
  return true;
}

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_LOADER_H_
