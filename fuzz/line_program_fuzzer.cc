// A line table of DWARF.
#include "fuzz/harness.h"
#include "symbolize/dwarf/line_program.h"

namespace unspool::fuzz {

void Fuzz(Input input) {
  const StepLimit limit(10'000 + 4000 * input.size());
  size_t rows = 0;
  symbolize::dwarf::RunLineProgram(
      input, 0, [&](const symbolize::dwarf::LineRow&, bool) { ++rows; });
  FUZZ_CHECK(rows <= input.size());
}

}  // namespace unspool::fuzz
