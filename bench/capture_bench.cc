// The cost of a capture after unspool_prepare, beside other walkers.
#include <vector>

#include "bench/capture_suite.h"
#include "bench/harness.h"
#include "bench/walkers.h"

int main(int argc, char** argv) {
  namespace bench = unspool::bench;
  bench::Initialize(argc, argv);
  const std::vector<bench::Walker> walkers = {
      bench::Unspool(),
      bench::UnspoolFromContext(),
      bench::Libunwind(),
      bench::LibunwindInHandler(),
      bench::Glibc(),
      bench::Abseil(),
      bench::BlindFramePointerWalk(),
      bench::EmptyCall(),
  };
  bench::PrepareOrFail();
  for (const bench::Speedup& speedup : bench::RunCaptureSuite(walkers)) {
    bench::ReportAtLeast("speed-up over libunwind, " + speedup.workload,
                         speedup.measured, speedup.target, "x");
  }
}
