// Finds each module's __jit_debug_descriptor. Signal-safe.
#ifndef UNSPOOL_UNWIND_GDB_DESCRIPTORS_H_
#define UNSPOOL_UNWIND_GDB_DESCRIPTORS_H_

#include <cstdint>
#include <span>

namespace unspool {

struct GdbDescriptors {
  static constexpr uint64_t kMaxCount = 16;

  std::span<const uint64_t> addresses() const { return {stored, count}; }

  uint64_t count = 0;
  uint64_t stored[kMaxCount] = {};
};

// Some may be of modules that have since been closed. The first call reads the
// symbol table of every module; later ones make at most two checked reads,
// until another library is opened.
void FindGdbDescriptors(GdbDescriptors* descriptors);

// Maps the table of searched modules now.
void ReserveGdbDescriptors();

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_GDB_DESCRIPTORS_H_
