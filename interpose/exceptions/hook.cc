// libunspool_exceptions.so: remembers where each C++ exception is first thrown.
#include "interpose/exceptions/throw_hook.h"

namespace unspool::interpose {

[[gnu::visibility("default")]] int RaiseException(void* unwind_header) asm(
    "_Unwind_RaiseException");

// It goes on by a jump, so that the unwinder has no more frames to search.
int RaiseException(void* unwind_header) {
  MarkThrowSite(unwind_header);
  RaiseFunction next = StartUpUnwinder();
  if (next == nullptr)
    next = LookUpUnwinder(__builtin_return_address(0), RaiseException);
  return next(unwind_header);
}

[[gnu::constructor]] static void FindStartUpUnwinder() { StartUpUnwinder(); }

}  // namespace unspool::interpose
