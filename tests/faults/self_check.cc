// A program for linkers and rewriters to work on. It steps through its own
// code.
#include <iostream>

#include "tests/support/single_step.h"
#include "tests/unwind/fixtures/fixtures.h"

int main() {
  using unspool::test::CallThrough;
  for (const bool is_prepared : {false, true}) {
    if (is_prepared && unspool_prepare() != 0) return 1;
    const unspool::test::StepReport report = unspool::test::SingleStep(
        [] {
          for (auto* relay : {Plain, SavesRegisters, PushesArguments, Recursive,
                              TailCalls, Alloca, OverAligned})
            CallThrough(relay, [] {});
        },
        {.capture_options = UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS});
    std::cout << report << '\n';
    if (report.steps() < 200 || report.exact() != report.steps()) return 1;
  }
  std::cout << "all exact\n";
}
