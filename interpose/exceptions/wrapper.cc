// libunspool_exceptions.a: the same for a program that holds its own unwinder,
// and is linked with --wrap=_Unwind_RaiseException.
#include "interpose/exceptions/throw_hook.h"

namespace unspool::interpose {

int RealRaiseException(void* unwind_header) asm(
    "__real__Unwind_RaiseException");
int WrapRaiseException(void* unwind_header) asm(
    "__wrap__Unwind_RaiseException");

int WrapRaiseException(void* unwind_header) {
  MarkThrowSite(unwind_header);
  return RealRaiseException(unwind_header);
}

}  // namespace unspool::interpose
