// Reads a loaded module's program headers. Signal-safe.
#ifndef UNSPOOL_UNWIND_MODULES_DESCRIBE_H_
#define UNSPOOL_UNWIND_MODULES_DESCRIBE_H_

#include "base/memory/memory_reader.h"
#include "unwind/module.h"

namespace unspool {

// `segments` is asked only for what the program headers say is loaded. The
// caller must clear `start_up_code` unless the module is the loader.
bool DescribeModule(const Placement& placement, MemoryReader headers,
                    MemoryReader segments, Module* module);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_MODULES_DESCRIBE_H_
