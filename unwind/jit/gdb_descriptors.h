// Finds each module's __jit_debug_descriptor. Signal-safe.
#ifndef UNSPOOL_UNWIND_JIT_GDB_DESCRIPTORS_H_
#define UNSPOOL_UNWIND_JIT_GDB_DESCRIPTORS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "unwind/address_space.h"

namespace unspool {

struct GdbDescriptors {
  static constexpr uint64_t kMaxCount = 16;

  std::span<const uint64_t> addresses() const { return {stored, count}; }

  uint64_t count = 0;
  uint64_t stored[kMaxCount] = {};
};

namespace jitreg {
class GdbIndex;
}  // namespace jitreg

struct GdbJitLists {
  GdbDescriptors descriptors;
  // What earlier searches have learnt of the lists. May be null.
  jitreg::GdbIndex* index = nullptr;
};

// 0 if the module has none. Empty if that cannot be told at the moment.
std::optional<uint64_t> FindGdbDescriptor(AddressSpace& space,
                                          const Module& module);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_JIT_GDB_DESCRIPTORS_H_
