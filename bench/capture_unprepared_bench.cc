// The cost of a capture in a process that never calls unspool_prepare.
#include <cstdio>

#include "bench/capture_suite.h"
#include "bench/harness.h"
#include "bench/walkers.h"

int main(int argc, char** argv) {
  namespace bench = unspool::bench;
  bench::Initialize(argc, argv);
  std::printf("Without unspool_prepare\n");
  bench::RunCaptureSuite({bench::Unspool(), bench::Libunwind()});
}
