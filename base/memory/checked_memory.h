// Reads of this process's memory that ask the kernel first. Signal-safe.
//
// The obvious ways fail. A probe pipe needs descriptors, which programs close
// and reuse. msync and mincore accept PROT_NONE pages. /proc may be absent.
// Catching SIGSEGV fights the program's own handlers.
#ifndef UNSPOOL_BASE_MEMORY_CHECKED_MEMORY_H_
#define UNSPOOL_BASE_MEMORY_CHECKED_MEMORY_H_

#include <cstdint>

#include "base/memory/memory_reader.h"

namespace unspool {

// Whether the page of `address` can be read at this moment. One system call.
bool IsReadable(uint64_t address);

// Copies from any address, and fails where a load would fault. The kernel does
// the copy, so it also survives a concurrent munmap. A seccomp sandbox may kill
// for process_vm_readv. In one that the process started in, it reads through
// /proc. In any other, or if that fails, it probes and then loads.
bool ReadChecked(const void* context, uint64_t address, void* out, size_t size);
constexpr MemoryReader CheckedReader() { return {ReadChecked, nullptr}; }

// A plain load that sanitizers let pass: stacks hold their red zones, and other
// threads' data.
__attribute__((no_sanitize("address", "thread", "undefined"))) inline uint64_t
LoadWord(uint64_t address) {
  using UnalignedWord [[gnu::aligned(1), gnu::may_alias]] = uint64_t;
  return *reinterpret_cast<const UnalignedWord*>(address);
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_MEMORY_CHECKED_MEMORY_H_
