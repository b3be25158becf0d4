// What every benchmark program shares: running, medians and verdicts.
#ifndef UNSPOOL_BENCH_HARNESS_H_
#define UNSPOOL_BENCH_HARNESS_H_

#include <benchmark/benchmark.h>

#include <chrono>
#include <functional>
#include <map>
#include <string>

namespace unspool::bench {

// The medians over the repetitions of one benchmark.
struct Measurement {
  // Of one iteration, in the benchmark's time unit.
  double time;
  benchmark::UserCounters counters;
};

// By benchmark name. Those that a filter left out are absent.
using Measurements = std::map<std::string, Measurement>;

// Takes Google Benchmark's flags. Unless they say otherwise, repetitions are
// many and interleaved, so that a noisy spell hits all benchmarks alike.
void Initialize(int argc, char** argv);

inline double SecondsSince(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
      .count();
}

// Registers one whose every repetition is a call that returns its own seconds.
benchmark::internal::Benchmark* RegisterTimed(
    const std::string& name,
    const std::function<double(benchmark::State&)>& measure);

// The same for two measurements in nanoseconds. A machine's speed drifts, so
// they are taken back to back. The counters are "reference_ns", and "speed_up",
// which is that over the benchmark's own time.
void RegisterCompared(const std::string& name,
                      const std::function<double(benchmark::State&)>& measure,
                      const std::function<double()>& reference);

// Runs `work` in a forked child, and copies `size` bytes at `result` back.
void RunInChild(const std::function<void()>& work, void* result, size_t size);

// Leaves this process as it was, with its caches cold and its modules unloaded.
template <typename Function>
auto InChild(const Function& measure) {
  decltype(measure()) result = {};
  RunInChild([&] { result = measure(); }, &result, sizeof result);
  return result;
}

// A new folder, which goes with this.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Runs the registered benchmarks and prints a line for each.
Measurements RunBenchmarks();

// Each prints a line that starts with "met" or "MISSED", which ./dev bench
// gathers. A miss does not fail the run, since timings depend on the machine.
void ReportAtLeast(const std::string& what, double value, double target,
                   const char* unit);
void ReportAtMost(const std::string& what, double value, double target,
                  const char* unit);

// Ends the run, for a fault that would make its figures meaningless.
[[noreturn]] void Fail(const std::string& why);

// Fails if `text` lacks the label.
double NumberAfter(const std::string& text, const std::string& label);

// Calls unspool_prepare, which must succeed.
void PrepareOrFail();

// Loads a library without letting its symbols stand in for anyone else's.
void* LoadOrFail(const char* soname);

}  // namespace unspool::bench

#endif  // UNSPOOL_BENCH_HARNESS_H_
