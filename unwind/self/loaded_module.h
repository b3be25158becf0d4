// Reads the modules of this process, which another thread may be closing.
// Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_LOADED_MODULE_H_
#define UNSPOOL_UNWIND_SELF_LOADED_MODULE_H_

#include <cstdint>

#include "base/memory/memory_reader.h"
#include "unwind/module.h"
#include "unwind/self/loader.h"

namespace unspool {

// What a walk of the calling thread's real frames may assume.
inline Pinned PinningOfLiveFrames() {
  return IsClosingLibrary() ? Pinned::kNo : Pinned::kYes;
}

// Whether that very module holds `address` now.
bool IsLoadedAt(const ModuleIdentity& identity, uint64_t address,
                Pinned pinned);

// Loads in place if that is safe, and otherwise through the kernel.
MemoryReader ReaderOfLoaded(const Module& module, Pinned pinned);

// Reads the program headers through `memory`. Fails if any read does.
bool DescribeLoaded(const LoadedObject& object, MemoryReader memory,
                    Module* module);

// The same, with no system call for a usual library that is pinned.
bool DescribeLoaded(const LoadedObject& object, Pinned pinned, Module* module);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_LOADED_MODULE_H_
