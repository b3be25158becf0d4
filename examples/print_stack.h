// Prints the caller's stack, naming generated code where unspool knows it.
#ifndef UNSPOOL_EXAMPLES_PRINT_STACK_H_
#define UNSPOOL_EXAMPLES_PRINT_STACK_H_

#include <unspool/jit.h>

#include <cinttypes>
#include <cstdio>
#include <unspool/unspool.hpp>

inline void PrintFrame(uintptr_t address) {
  char name[256];
  char file[256];
  unspool_jit_location generated = {};
  generated.size = sizeof generated;
  if (unspool_jit_locate(address, &generated, name, sizeof name, file,
                         sizeof file) == UNSPOOL_JIT_OK) {
    std::printf("%s", name);
    if (generated.position_kind == UNSPOOL_JIT_POSITION_LINE) {
      std::printf(" at %s:%" PRIu32, file, generated.position);
    }
  } else if (const unspool::Location module(address); module.found()) {
    std::printf("%s+%#" PRIxPTR, module.path().data(), module.offset());
  } else {
    std::printf("%#" PRIxPTR " in anonymous code", address);
  }
}

inline void PrintStack() {
  unspool::Trace<32> trace;
  trace.Capture();
  for (size_t i = 0; i < trace.size(); ++i) {
    std::printf("#%zu ", i);
    PrintFrame(unspool::LookupAddress(trace[i]));
    std::printf(" (%s)\n", unspool_method_name(trace[i].method));
  }
  std::printf("%s\n", unspool_end_name(trace.result().end));
}

#endif  // UNSPOOL_EXAMPLES_PRINT_STACK_H_
