// Signal-safe, which dlsym is not.
#ifndef UNSPOOL_UNWIND_MODULES_EXPORTS_H_
#define UNSPOOL_UNWIND_MODULES_EXPORTS_H_

#include <cstdint>
#include <string_view>

#include "unwind/address_space.h"

namespace unspool {

// What the module that holds `address` exports under `name`. Empty if there is
// no such module or symbol.
AddressRange FindExport(AddressSpace& space, uint64_t address,
                        std::string_view name);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_MODULES_EXPORTS_H_
