// Finds the unwinder that the program has loaded. We must not load libgcc for
// it, and one that a plugin has brought is out of dlsym's sight.
#include "interpose/next_unwinder.h"

#include <dlfcn.h>

#include <atomic>

#include "base/memory/checked_memory.h"
#include "interpose/preload/guest.h"
#include "unwind/modules/exports.h"
#include "unwind/self/module_list.h"
#include "unwind/self/self.h"

namespace unspool::interpose {
namespace {

// An address in the module that had the last one. That may have been closed
// since, so it is only a hint.
std::atomic<uint64_t> last_unwinder = 0;

uint64_t SearchLaterModules(const char* name) {
  const auto ours =
      FindLoadedObject(reinterpret_cast<uint64_t>(&last_unwinder));
  ScratchVector<LinkMapEntry> modules;
  ListModules(CheckedReader(), &modules);
  for (const LinkMapEntry& module : modules) {
    const uint64_t header = module.object.placement.header;
    if (header == ProgramObject().placement.header ||
        (ours && header == ours->placement.header))
      continue;
    if (const uint64_t found = FindExport(Self(), header, name).start)
      return found;
  }
  return 0;
}

}  // namespace

void* NextUnwinderFunction(const char* name) {
  if (!preload::duties.any()) return dlsym(RTLD_NEXT, name);
  uint64_t found = FindExport(Self(), last_unwinder, name).start;
  if (found == 0) last_unwinder = found = SearchLaterModules(name);
  return reinterpret_cast<void*>(found);
}

}  // namespace unspool::interpose
