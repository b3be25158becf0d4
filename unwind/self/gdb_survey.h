// Keeps track of the GDB descriptors in this process's modules. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_GDB_SURVEY_H_
#define UNSPOOL_UNWIND_SELF_GDB_SURVEY_H_

#include "unwind/jit/gdb_descriptors.h"

namespace unspool {

// Some descriptors may be of modules that have since been closed. The first
// call reads the symbol table of every module; later ones make at most two
// checked reads, until another library is opened.
void FindOwnGdbJitLists(GdbJitLists* lists);

// Maps the lookup caches now, since a capture may not call mmap in a sandbox.
void ReserveGdbCaches();

// See AddressSpace::ModulesVersion.
uint64_t VersionOfOwnModules();

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_GDB_SURVEY_H_
