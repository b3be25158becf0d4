// Names a report's addresses from symbol tables and from what JITs have told,
// with no help from outside. Signal-safe.
#ifndef UNSPOOL_CRASH_NAMES_H_
#define UNSPOOL_CRASH_NAMES_H_

#include <string_view>

#include "crash/draft.h"

namespace unspool::crash {

void NameFromSymbols(Draft& draft);

// For the addresses that still have no name.
void NameGeneratedCode(Draft& draft);

// The demangled name, or `name`, in the arena.
std::string_view KeepDemangled(std::string_view name, Arena& arena);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_NAMES_H_
