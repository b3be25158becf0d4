// Rules, names and objects for code that a JIT lists for GDB. Signal-safe.
#ifndef UNSPOOL_UNWIND_GDB_CODE_H_
#define UNSPOOL_UNWIND_GDB_CODE_H_

#include <cstdint>
#include <optional>

#include "base/stack_memory.h"
#include "cfi/expression.h"
#include "jitreg/gdb_list.h"
#include "jitreg/locate.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"

namespace unspool {

// Maps what makes lookups quick, since a capture may not in a sandbox.
void ReserveGdbCaches();

// Code in a module is not looked for.
std::optional<jitreg::ListedObject> FindGdbObject(uint64_t address);

// Leaves `found` alone if no listed object has a rule for the address.
void FindGdbRule(CodeAddress code, FoundRule* found);

// See StepByFullCfi.
std::optional<cfi::EvaluationError> StepByGdbCfi(const WalkFrame& callee,
                                                 StackMemory& stack,
                                                 WalkFrame* caller);

// As jitreg::Locate.
bool LocateGdbCode(uint64_t address, const jitreg::Located& out);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_GDB_CODE_H_
