// The file that a module was loaded from. Signal-safe; makes system calls.
#ifndef UNSPOOL_UNWIND_SELF_MODULE_FILE_H_
#define UNSPOOL_UNWIND_SELF_MODULE_FILE_H_

#include <cstddef>
#include <span>

#include "base/os/file.h"
#include "unwind/module.h"

namespace unspool {

// Returns 0 or an errno value. A file that has been replaced since the module
// was loaded counts as missing.
int OpenModuleFile(const Module& module, File* file);

// Stores as much of the path as fits, with a NUL, and returns its whole length.
size_t GetModulePath(const Module& module, std::span<char> path);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_MODULE_FILE_H_
