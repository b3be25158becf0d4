#include "interpose/preload/exceptions.h"

#include "base/hash.h"
#include "interpose/exceptions/throw_hook.h"
#include "interpose/preload/later_exports.h"
#include "unwind/api/stack_id.h"

namespace unspool::preload {
namespace {

using interpose::RaiseFunction;

// Null unless there is just one. A plugin's constructor may hold the loader's
// lock while it waits for a thread that throws.
[[gnu::noinline]] RaiseFunction OnlyUnwinderOfPlugins() {
  // The check fails if another thread has changed only one of the two.
  static constinit std::atomic<uint64_t> last = 0;
  static constinit std::atomic<uint64_t> check = 0;
  const uint64_t version = LoaderVersion();
  uint64_t found = last;
  if (version == 0 || check != HashWords({found, version})) {
    CallOnAlternateStack(
        [](void* result) {
          const LaterExports exports = FindLaterExports(interpose::kRaiseName);
          *static_cast<uint64_t*>(result) =
              exports.has_others ? 0 : exports.first;
        },
        &found);
    last = found;
    check = HashWords({found, version});
  }
  return reinterpret_cast<RaiseFunction>(found);
}

}  // namespace

void PrepareForThrows() {
  interpose::StartUpUnwinder();
  interning_stack_switcher = CallOnAlternateStack;
}

[[gnu::visibility("default")]] int RaiseException(void* unwind_header) asm(
    "_Unwind_RaiseException");

int RaiseException(void* unwind_header) {
  if (duties.reports_crashes) interpose::MarkThrowSite(unwind_header);
  RaiseFunction next = interpose::StartUpUnwinder();
  if (next == nullptr && duties.any()) next = OnlyUnwinderOfPlugins();
  if (next == nullptr)
    next =
        interpose::LookUpUnwinder(__builtin_return_address(0), RaiseException);
  return next(unwind_header);
}

}  // namespace unspool::preload
