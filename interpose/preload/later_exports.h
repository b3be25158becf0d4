// Searches the modules that come after the preloaded library, without the
// loader's lock. One that a plugin has brought is out of dlsym's sight.
// Signal-safe.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_LATER_EXPORTS_H_
#define UNSPOOL_INTERPOSE_PRELOAD_LATER_EXPORTS_H_

#include <cstdint>

#include "base/memory/checked_memory.h"
#include "interpose/preload/guest.h"
#include "unwind/modules/exports.h"
#include "unwind/self/module_list.h"
#include "unwind/self/self.h"

namespace unspool::preload {

struct LaterExports {
  uint64_t first = 0;
  bool has_others = false;
};

inline LaterExports FindLaterExports(const char* name) {
  const auto ours = FindLoadedObject(reinterpret_cast<uint64_t>(&duties));
  ScratchVector<LinkMapEntry> modules;
  ListModules(CheckedReader(), &modules);
  LaterExports exports;
  bool is_later = false;
  for (const LinkMapEntry& module : modules) {
    const uint64_t header = module.object.placement.header;
    const uint64_t found =
        is_later ? FindExport(Self(), header, name).start : 0;
    if (exports.first == 0) exports.first = found;
    exports.has_others |= found != 0 && found != exports.first;
    is_later |= ours && header == ours->placement.header;
  }
  return exports;
}

}  // namespace unspool::preload

#endif  // UNSPOOL_INTERPOSE_PRELOAD_LATER_EXPORTS_H_
