// Where a frame's function starts and ends, by its CFI or its JIT. Signal-safe.
#ifndef UNSPOOL_INTERPOSE_FUNCTION_BOUNDS_H_
#define UNSPOOL_INTERPOSE_FUNCTION_BOUNDS_H_

#include <unspool/unspool.h>

#include "base/address_range.h"

namespace unspool::interpose {

// Empty if that is not known.
AddressRange FunctionOf(const unspool_frame& frame);

// The module that holds an address of any kind. False if there is none.
bool IdentifyAnyAddress(uint64_t address, unspool_module* module);

}  // namespace unspool::interpose

#endif  // UNSPOOL_INTERPOSE_FUNCTION_BOUNDS_H_
