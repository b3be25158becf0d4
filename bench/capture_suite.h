// Times walkers on every workload, and tabulates them against libunwind.
#ifndef UNSPOOL_BENCH_CAPTURE_SUITE_H_
#define UNSPOOL_BENCH_CAPTURE_SUITE_H_

#include <string>
#include <vector>

#include "bench/walkers.h"

namespace unspool::bench {

// How many times faster than libunwind unspool was on a workload.
struct Speedup {
  std::string workload;
  double measured;
  double target;
};

// `walkers` must hold Unspool() and Libunwind(). A frame-pointer walker is
// listed as wrong, and not timed, where the code keeps no frame pointers. Any
// other wrong trace fails the run.
std::vector<Speedup> RunCaptureSuite(const std::vector<Walker>& walkers);

}  // namespace unspool::bench

#endif  // UNSPOOL_BENCH_CAPTURE_SUITE_H_
