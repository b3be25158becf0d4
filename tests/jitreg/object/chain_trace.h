// Runs a Chain, and judges the trace that its callback captures.
#ifndef UNSPOOL_TESTS_JITREG_OBJECT_CHAIN_TRACE_H_
#define UNSPOOL_TESTS_JITREG_OBJECT_CHAIN_TRACE_H_

#include <unspool/jit.h>

#include <cstdint>
#include <functional>
#include <ostream>
#include <string>

#include "tests/jitreg/object/chain.h"
#include "tests/support/trace.h"

namespace unspool::test {

// With these, a walk gets through generated code only by its CFI.
inline constexpr unsigned kCfiOnly = UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS;

struct ChainCode {
  uintptr_t outer;
  uintptr_t inner;

  void Run(const std::function<void()>& callback) const;
};

struct ChainTrace {
  ChainTrace(const ChainCode& code, unsigned options);

  // Whether it is the callback, both functions, and all that called them.
  bool IsExact() const;
  // Whether it has the inner function, and there stops for want of a rule.
  bool StopsInGeneratedCode() const;

  FullTrace trace;
  // As the functions saw them.
  uintptr_t in_inner = 0;
  uintptr_t in_outer = 0;
  uintptr_t in_caller = 0;
  // By libgcc, in the function that calls the chain.
  FullTrace outside;
};

std::ostream& operator<<(std::ostream& out, const ChainTrace& chain);

struct JitPlace {
  explicit JitPlace(uintptr_t pc);

  unspool_jit_status status;
  unspool_jit_location location = {};
  std::string name;
};

// What unspool_jit_read_object gives for the address; empty if nothing.
std::string ObjectAt(uintptr_t pc);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_JITREG_OBJECT_CHAIN_TRACE_H_
