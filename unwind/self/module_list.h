// Lists the loaded modules. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_MODULE_LIST_H_
#define UNSPOOL_UNWIND_SELF_MODULE_LIST_H_

#include "base/memory/memory_reader.h"
#include "base/memory/scratch_vector.h"
#include "unwind/self/loader.h"

namespace unspool {

struct LinkMapEntry {
  LoadedObject object;
  // Never unloaded. This is true for more start-up modules than
  // IsLoadedAtStartUp recognises.
  bool permanent;
};

// Does not use dl_iterate_phdr. Its lock would stall dlopen in other threads,
// and glibc leaves it locked for ever in a child that is forked meanwhile. So
// `memory` must be checked, and the list may name objects that are gone, or one
// object twice.
void ListModules(MemoryReader memory, ScratchVector<LinkMapEntry>* objects);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_MODULE_LIST_H_
