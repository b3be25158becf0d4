// Names a report's addresses from symbol tables, with no help from outside.
// Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_SYMBOL_NAMES_H_
#define UNSPOOL_CRASH_HANDLER_SYMBOL_NAMES_H_

#include "crash/gather/report_builder.h"

namespace unspool::crash {

// `codes` are in order, and have their modules.
void NameFromSymbols(std::span<Code> codes, Arena& arena);

// Where the function with this linkage name is, in the module of `code`. 0 if
// it has none.
uint64_t FindFunctionBeside(const Code& code, std::string_view name,
                            Arena& arena);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_SYMBOL_NAMES_H_
