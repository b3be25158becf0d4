// A JIT for perf to record. Usage: exporting_jit DIRECTORY. Prints its pid.
#include <unistd.h>

#include <ctime>
#include <iostream>

#include "tests/jitreg/perf/fixtures.h"

namespace unspool::test {

[[gnu::noinline]] void CallGeneratedCode(uintptr_t address) {
  const std::clock_t end = std::clock() + CLOCKS_PER_SEC / 25;
  while (std::clock() < end) {
    reinterpret_cast<Spinner>(address)([] {}, 1'000'000);
  }
}

int Run(const char* directory) {
  std::cout << getpid() << '\n';
  const uintptr_t page = MapCodePage();
  RegisterSpinner(page + 1024, "before the export");
  if (const unspool_perf_status status = unspool_perf_export_start(
          UNSPOOL_PERF_MAP | UNSPOOL_PERF_JITDUMP, directory)) {
    std::cout << unspool_perf_status_name(status) << '\n';
    return 1;
  }
  // Its unwind data must not hide the function that follows it.
  RegisterSpinner(page + 1024 - 32, "neighbour");
  CallGeneratedCode(page + 1024);

  // This runs only after its move.
  const unspool_jit_handle moved = RegisterSpinner(page, "moved");
  PlaceSpinner(page + 2048, 32);
  unspool_jit_move(moved, reinterpret_cast<void*>(page + 2048));
  CallGeneratedCode(page + 2048);

  unspool_jit_unregister(moved);
  RegisterSpinner(page + 2048, "successor");
  CallGeneratedCode(page + 2048);
  return unspool_perf_export_stop();
}

}  // namespace unspool::test

int main(int argc, char** argv) {
  return argc == 2 ? unspool::test::Run(argv[1]) : 2;
}
