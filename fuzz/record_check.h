// Checks what the JIT registry holds.
#ifndef UNSPOOL_FUZZ_RECORD_CHECK_H_
#define UNSPOOL_FUZZ_RECORD_CHECK_H_

#include <unspool/jit.h>

#include <cstdint>
#include <string>

namespace unspool::fuzz {

// What unspool_jit_locate says.
struct JitName {
  static JitName At(uint64_t address);

  bool is_found = false;
  unspool_jit_location location = {};
  std::string name;
};

// The record at `address` must be in order, and must come through an export to
// perf's formats and back.
void CheckRecord(unspool_jit_source source, uint64_t address);

// Removes the record at `address`, if there is one.
void DropRecord(unspool_jit_source source, uint64_t address);

}  // namespace unspool::fuzz

#endif  // UNSPOOL_FUZZ_RECORD_CHECK_H_
