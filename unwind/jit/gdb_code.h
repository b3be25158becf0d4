// Rules, names and objects for code that a JIT lists for GDB. Signal-safe.
#ifndef UNSPOOL_UNWIND_JIT_GDB_CODE_H_
#define UNSPOOL_UNWIND_JIT_GDB_CODE_H_

#include <cstdint>
#include <optional>

#include "cfi/expression.h"
#include "jitreg/gdb/list.h"
#include "jitreg/locate.h"
#include "unwind/address_space.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"
#include "unwind/stack_memory.h"

namespace unspool {

// Code in a module is not looked for.
std::optional<jitreg::GdbJitObject> FindGdbObject(AddressSpace& space,
                                                  uint64_t address);

// Returns whether a listed object has a rule for the address.
bool FindGdbRule(AddressSpace& space, CodeAddress code, FoundRule* found);

// See StepByFullCfi.
std::optional<cfi::EvaluationError> StepByGdbCfi(AddressSpace& space,
                                                 const WalkFrame& callee,
                                                 StackMemory& stack,
                                                 WalkFrame* caller);

// Returns false, with `out` cleared, if no listed object holds the address.
bool LocateGdbCode(AddressSpace& space, uint64_t address,
                   const jitreg::Located& out);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_JIT_GDB_CODE_H_
