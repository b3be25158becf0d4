// Finds the unwinder that the program has loaded. We must not load libgcc for
// it, and one that a plugin has brought is out of dlsym's sight.
#include "interpose/next_unwinder.h"

#include <dlfcn.h>

#include <atomic>

#include "interpose/preload/guest.h"
#include "interpose/preload/later_exports.h"
#include "unwind/modules/exports.h"
#include "unwind/self/self.h"

namespace unspool::interpose {
namespace {

// An address in the module that had the last one. That may have been closed
// since, so it is only a hint.
std::atomic<uint64_t> last_unwinder = 0;

}  // namespace

void* NextUnwinderFunction(const char* name) {
  if (!preload::duties.any()) return dlsym(RTLD_NEXT, name);
  uint64_t found = FindExport(Self(), last_unwinder, name).start;
  if (found == 0) last_unwinder = found = preload::FindLaterExports(name).first;
  return reinterpret_cast<void*>(found);
}

}  // namespace unspool::interpose
