// Crashes in code from real JITs. None of them has heard of unspool.
#include <asmjit/x86.h>
#include <unistd.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <cstdio>
#include <string>

#include "tests/crash/scenarios/scenario.h"

namespace unspool::test {
namespace {

namespace x86 = asmjit::x86;

// With $PERF_MAP, it names the code as it would for perf.
SCENARIO(Asmjit) {
  InstallHandler();
  asmjit::JitRuntime runtime;
  asmjit::CodeHolder holder;
  holder.init(runtime.environment());
  x86::Assembler assembler(&holder);
  assembler.push(x86::rbp);
  assembler.sub(x86::rsp, 32);
  assembler.mov(x86::rbp, x86::ptr(x86::rdi, 24));
  assembler.add(x86::rsp, 32);
  assembler.pop(x86::rbp);
  assembler.ret();
  void (*function)(void*) = nullptr;
  if (runtime.add(&function, &holder) != 0) return;
  if (const char* name = std::getenv("PERF_MAP")) {
    std::FILE* map = std::fopen(
        ("/tmp/perf-" + std::to_string(getpid()) + ".map").c_str(), "w");
    std::fprintf(map, "%p %zx %s\n", reinterpret_cast<void*>(function),
                 holder.codeSize(), name);
    std::fclose(map);
  }
  function(nullptr);  // crash: Asmjit
}

SCENARIO(Pcre2) {
  InstallHandler();
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* pattern =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>("^(a|b)+c?"),
                    PCRE2_ZERO_TERMINATED, 0, &error, &offset, nullptr);
  if (pcre2_jit_compile(pattern, PCRE2_JIT_COMPLETE) != 0) return;
  pcre2_match_data* match = pcre2_match_data_create(4, nullptr);
  const auto* text = reinterpret_cast<PCRE2_SPTR>(16);
  pcre2_jit_match(pattern, text, 100, 0, 0, match, nullptr);  // crash: Pcre2
  StayOnStack();
}

}  // namespace
}  // namespace unspool::test
