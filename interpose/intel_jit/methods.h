// Registers the methods that a JIT reports through Intel's interface. One call
// at a time. Their pointers are not trusted.
#ifndef UNSPOOL_INTERPOSE_INTEL_JIT_METHODS_H_
#define UNSPOOL_INTERPOSE_INTEL_JIT_METHODS_H_

#include <cstdint>

namespace unspool::intel_jit {

// What the versions of iJIT_Method_Load in Intel's jitprofiling.h have in
// common.
struct MethodHead {
  uint32_t id;
  uint64_t name;
  uint64_t start;
  uint32_t size;
  uint32_t line_count;
  uint64_t lines;
};

// A method may have several ranges. Each pushes out those that it overlaps.
// `file` is the address of the source file's name, or 0.
void Load(const MethodHead& method, uint64_t file);

// Part of a range has other code now. It keeps its name unless it gets one, and
// has only the lines that come with the update.
void Update(const MethodHead& method, uint64_t file);

void Unload(uint32_t id);

}  // namespace unspool::intel_jit

#endif  // UNSPOOL_INTERPOSE_INTEL_JIT_METHODS_H_
