// Builds known call stacks, and times and checks a walker at the top of each.
#ifndef UNSPOOL_BENCH_SAMPLER_H_
#define UNSPOOL_BENCH_SAMPLER_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "bench/call_chain.h"
#include "bench/walkers.h"

namespace unspool::bench {

// A depth counts the sampler's frames and the thread's start too.
inline constexpr size_t kUsualDepth = 32;

struct Workload {
  size_t stack_count() const { return indexes.size() / links_per_stack; }

  std::vector<Link> links;
  // Into `links`: each stack in turn, outermost first. They are small, so that
  // the benchmark itself takes little of the CPU's caches.
  std::vector<uint16_t> indexes;
  size_t links_per_stack;
  // How many times in a row each visit captures.
  int captures_per_visit;
};

// One stack, captured over and over.
Workload RepeatedStack(std::span<const Link> links, size_t depth);

// Seeded stacks whose every link is drawn at random, each captured once a
// visit. Only the sampler's frames and the thread's start are shared.
Workload VariedStacks(std::span<const Link> links, size_t depth);

struct Visit {
  // For one capture. Building the stack and reading the clock are not counted.
  double nanoseconds;
  // Whether the thread seems to have lost its CPU while being timed.
  bool disturbed;
  // Whether the walker kept its promise.
  bool right;
  // The true return addresses, innermost first, less that of the capture.
  std::span<void* const> truth;
};

// Visits the workload's stacks until `on_visit` returns false. All of it runs
// on a new thread, so that the depth does not depend on the caller's.
void VisitStacks(const Workload& workload, const Walker& walker,
                 const std::function<bool(const Visit&)>& on_visit);

struct Timing {
  // Without the visits that were disturbed.
  double mean_ns;
  // The slowest 0.1% of all visits took longer than this for a capture.
  double tail_ns = 0;
};

// Times thousands of captures, after one visit to each stack and for at least
// `duration`. A wrong trace fails the run.
Timing TimeCaptures(const Workload& workload, const Walker& walker,
                    std::chrono::milliseconds duration = {});

}  // namespace unspool::bench

#endif  // UNSPOOL_BENCH_SAMPLER_H_
