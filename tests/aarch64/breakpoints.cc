#include "tests/aarch64/breakpoints.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "tests/support/check.h"
#include "tests/support/signals.h"

namespace unspool::test {

void Publish(std::span<uint32_t> code) {
  char* const start = reinterpret_cast<char*>(code.data());
  const size_t offset = reinterpret_cast<uintptr_t>(start) % getpagesize();
  CheckCall(mprotect(start - offset, offset + code.size_bytes(),
                     PROT_READ | PROT_WRITE | PROT_EXEC) == 0,
            "mprotect");
  __builtin___clear_cache(start, start + code.size_bytes());
}

int StopAtEachInstruction(std::span<uint32_t> code,
                          const std::function<void()>& workload,
                          const std::function<void(ucontext_t&)>& visit) {
  constexpr uint32_t kBreakpoint = 0xd4200000;
  int reached = 0;
  Publish(code);
  for (uint32_t& instruction : code) {
    const uint32_t original = instruction;
    const auto put = [&](uint32_t value) {
      instruction = value;
      __builtin___clear_cache(reinterpret_cast<char*>(&instruction),
                              reinterpret_cast<char*>(&instruction + 1));
    };
    const ScopedHandler handler(SIGTRAP, [&](ucontext_t& context) {
      put(original);
      ++reached;
      // QEMU, unlike the kernel, leaves the address of the breakpoint here.
      context.uc_mcontext.fault_address = 0;
      visit(context);
    });
    put(kBreakpoint);
    workload();
    put(original);
  }
  return reached;
}

}  // namespace unspool::test
