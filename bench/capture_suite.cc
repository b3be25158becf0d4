#include "bench/capture_suite.h"

#include <cstdio>
#include <optional>
#include <set>

#include "bench/harness.h"
#include "bench/sampler.h"

namespace unspool::bench {
namespace {

struct Scenario {
  std::string name;
  Workload workload;
  bool has_frame_pointers;
  double target_speedup;
};

std::vector<Scenario> MakeScenarios() {
  const std::span<const Link> with = LinksWithFramePointers();
  const std::span<const Link> without = LinksWithoutFramePointers();
  return {
      {"repeated/fp", RepeatedStack(with, kUsualDepth), true, 8},
      {"repeated/no_fp", RepeatedStack(without, kUsualDepth), false, 8},
      {"varied/fp", VariedStacks(with, kUsualDepth), true, 4},
      {"varied/no_fp", VariedStacks(without, kUsualDepth), false, 2},
  };
}

std::string BenchmarkName(const Scenario& scenario, const Walker& walker) {
  return scenario.name + "/" + walker.name;
}

size_t CountRightStacks(const Workload& workload, const Walker& walker) {
  size_t visits = 0;
  size_t right = 0;
  VisitStacks(workload, walker, [&](const Visit& visit) {
    right += visit.right;
    return ++visits < workload.stack_count();
  });
  return right;
}

// Shows from the running code that a scenario is what its name says.
void Confirm(const Scenario& scenario) {
  const size_t count = scenario.workload.stack_count();
  if (CountRightStacks(scenario.workload, BlindFramePointerWalk()) !=
      (scenario.has_frame_pointers ? count : 0)) {
    Fail(scenario.name + " was built with the wrong frame-pointer setting");
  }

  size_t visits = 0;
  std::set<std::vector<void*>> stacks;
  std::set<void*> addresses;
  VisitStacks(scenario.workload, EmptyCall(), [&](const Visit& visit) {
    stacks.emplace(visit.truth.begin(), visit.truth.end());
    addresses.insert(visit.truth.begin(), visit.truth.end());
    return ++visits < count;
  });
  if (stacks.size() != count) Fail(scenario.name + " repeats a stack");
  std::printf("%-16s %4zu stacks of %zu frames, over %zu return addresses\n",
              scenario.name.c_str(), count, stacks.begin()->size() + 1,
              addresses.size() + 1);
}

// Returns the names of the benchmarks that are left out for wrong frames.
std::set<std::string> Register(const std::vector<Scenario>& scenarios,
                               const std::vector<Walker>& walkers) {
  std::set<std::string> wrong;
  for (const Scenario& scenario : scenarios) {
    const Workload& workload = scenario.workload;
    for (const Walker& walker : walkers) {
      const std::string name = BenchmarkName(scenario, walker);
      if (walker.promise == Walker::Promise::kFramePointerFrames &&
          !scenario.has_frame_pointers &&
          CountRightStacks(workload, walker) < workload.stack_count()) {
        wrong.insert(name);
        continue;
      }
      // Only unspool has thousands of stacks to learn before it is at its usual
      // speed.
      const std::chrono::milliseconds duration(
          workload.stack_count() > 1 && walker.name == Unspool().name ? 1000
                                                                      : 0);
      const auto measure = [&, duration](benchmark::State& state) {
        const Timing timing = TimeCaptures(workload, walker, duration);
        if (workload.captures_per_visit == 1)
          state.counters["slowest_0.1%_ns"] = timing.tail_ns;
        return timing.mean_ns;
      };
      RegisterCompared(name, measure, [&, duration] {
        return TimeCaptures(workload, Libunwind(), duration).mean_ns;
      });
    }
  }
  return wrong;
}

std::optional<double> TimeOf(const Measurements& measurements,
                             const Scenario& scenario, const Walker& walker) {
  const auto found = measurements.find(BenchmarkName(scenario, walker));
  if (found == measurements.end()) return std::nullopt;
  return found->second.time;
}

std::optional<double> SpeedupOf(const Measurements& measurements,
                                const Scenario& scenario,
                                const Walker& walker) {
  const auto found = measurements.find(BenchmarkName(scenario, walker));
  if (found == measurements.end() ||
      walker.promise == Walker::Promise::kNothing)
    return std::nullopt;
  return found->second.counters.at("speed_up");
}

void PrintTable(const std::vector<Scenario>& scenarios,
                const std::vector<Walker>& walkers,
                const Measurements& measurements,
                const std::set<std::string>& wrong) {
  std::printf("Median ns a capture, and speed-up over libunwind\n%-16s", "");
  for (const Scenario& scenario : scenarios) {
    std::printf("%17s", scenario.name.c_str());
  }
  for (const Walker& walker : walkers) {
    std::printf("\n%-16s", walker.name.c_str());
    for (const Scenario& scenario : scenarios) {
      if (const auto time = TimeOf(measurements, scenario, walker)) {
        std::printf("%10.1f", *time);
      } else {
        const bool is_wrong = wrong.contains(BenchmarkName(scenario, walker));
        std::printf("%10s", is_wrong ? "wrong" : "-");
      }
      if (const auto speedup = SpeedupOf(measurements, scenario, walker)) {
        std::printf("%6.2fx", *speedup);
      } else {
        std::printf("%7s", "");
      }
    }
  }
  std::printf("\n\n");
}

}  // namespace

std::vector<Speedup> RunCaptureSuite(const std::vector<Walker>& walkers) {
  for (const Walker& walker : walkers) {
    std::printf("%-16s is in %s\n", walker.name.c_str(),
                walker.library.c_str());
  }
  const std::vector<Scenario> scenarios = MakeScenarios();
  for (const Scenario& scenario : scenarios) Confirm(scenario);
  const std::set<std::string> wrong = Register(scenarios, walkers);
  std::fflush(stdout);

  const Measurements measurements = RunBenchmarks();
  PrintTable(scenarios, walkers, measurements, wrong);
  std::vector<Speedup> speedups;
  for (const Scenario& scenario : scenarios) {
    if (const auto speedup = SpeedupOf(measurements, scenario, Unspool())) {
      speedups.push_back({scenario.name, *speedup, scenario.target_speedup});
    }
  }
  return speedups;
}

}  // namespace unspool::bench
