// Registers and stacks that no program would have, and what a walk may say
// about them.
#ifndef UNSPOOL_TESTS_UNWIND_JUNK_H_
#define UNSPOOL_TESTS_UNWIND_JUNK_H_

#include <ucontext.h>
#include <unspool/unspool.h>

#include <array>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "tests/support/fiber.h"
#include "tests/support/trace.h"

namespace unspool::test {

// Knows the process's memory from the kernel, not from the library.
class MemoryMap {
 public:
  struct Mapping {
    uintptr_t begin;
    uintptr_t end;
    bool executable;
    // The vDSO's data, which the kernel will not copy between processes.
    bool is_vvar;
  };

  MemoryMap();
  MemoryMap(const MemoryMap&) = delete;
  MemoryMap& operator=(const MemoryMap&) = delete;
  ~MemoryMap();

  const std::vector<Mapping>& mappings() const { return mappings_; }

  // Says how the trace breaks a promise of the header; empty if it does not.
  std::string FindFault(const FullTrace& trace) const;

 private:
  const Mapping* Find(uintptr_t address) const;
  bool IsCode(uintptr_t address) const;
  bool IsReadable(uintptr_t address) const;
  bool AddressFitsEnd(const FullTrace& trace) const;

  std::vector<Mapping> mappings_;
  std::array<int, 2> pipe_ = {};
};

class JunkSource {
 public:
  explicit JunkSource(uint64_t seed);

  const MemoryMap& map() const { return map_; }

  unspool_registers NextRegisters();
  ucontext_t NextContext();

 private:
  uint64_t Below(uint64_t limit) { return random_() % limit; }
  uintptr_t Within(uintptr_t begin, uintptr_t end);
  uintptr_t WordIn(const GuardedMemory& memory);
  uintptr_t CodeAddress();
  uintptr_t StackAddress();
  uintptr_t AnyValue();
  void FillStacks();

  std::mt19937_64 random_;
  GuardedMemory noise_;
  GuardedMemory plausible_;
  GuardedMemory cycles_;
  GuardedMemory forbidden_;
  // Mapped and readable by its permissions, but past the end of its file.
  GuardedMemory truncated_;
  MemoryMap map_;
  std::vector<MemoryMap::Mapping> code_;
  // Real frames, one of them a signal trampoline's.
  FullTrace real_;
};

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_UNWIND_JUNK_H_
