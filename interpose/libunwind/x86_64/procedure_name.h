// unw_get_proc_name, from symbol tables and from JITs. Signal-safe.
#ifndef UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_PROCEDURE_NAME_H_
#define UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_PROCEDURE_NAME_H_

#include <unspool/unspool.h>

#include <cstdint>
#include <span>

#include "interpose/libunwind/x86_64/abi.h"

namespace unspool::libunwind {

// Stores as much of the mangled name as fits, with a NUL. `name` is not empty.
Result NameProcedure(const unspool_frame& frame, std::span<char> name,
                     uint64_t* offset);

}  // namespace unspool::libunwind

#endif  // UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_PROCEDURE_NAME_H_
