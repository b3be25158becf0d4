#include "bench/harness.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool/unspool.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <vector>

namespace unspool::bench {
namespace {

// Shows and keeps the median of each benchmark, or its only repetition.
class MedianReporter : public benchmark::ConsoleReporter {
 public:
  MedianReporter() : ConsoleReporter(OO_None) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.repetitions > 1 && run.aggregate_name != "median") continue;
      measurements_[run.run_name.function_name] = {run.GetAdjustedRealTime(),
                                                   run.counters};
      ConsoleReporter::ReportRuns({run});
    }
  }

  const Measurements& measurements() const { return measurements_; }

 private:
  Measurements measurements_;
};

void Report(bool met, const std::string& what, double value, const char* bound,
            double target, const char* unit) {
  std::printf("%-6s  %-58s %6.2f%s (%s %g%s)\n", met ? "met" : "MISSED",
              what.c_str(), value, unit, bound, target, unit);
}

}  // namespace

void Initialize(int argc, char** argv) {
  static char repetitions[] = "--benchmark_repetitions=15";
  static char interleaving[] = "--benchmark_enable_random_interleaving=true";
  std::vector<char*> arguments = {argv[0], repetitions, interleaving};
  arguments.insert(arguments.end(), argv + 1, argv + argc);
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) {
    std::exit(EXIT_FAILURE);
  }
}

benchmark::internal::Benchmark* RegisterTimed(
    const std::string& name,
    const std::function<double(benchmark::State&)>& measure) {
  return benchmark::RegisterBenchmark(
             name.c_str(),
             [=](benchmark::State& state) {
               while (state.KeepRunning())
                 state.SetIterationTime(measure(state));
             })
      ->UseManualTime()
      ->Iterations(1);
}

void RegisterCompared(const std::string& name,
                      const std::function<double(benchmark::State&)>& measure,
                      const std::function<double()>& reference) {
  RegisterTimed(name, [=](benchmark::State& state) {
    state.counters["reference_ns"] = reference();
    const double nanoseconds = measure(state);
    state.counters["speed_up"] = state.counters["reference_ns"] / nanoseconds;
    return nanoseconds * 1e-9;
  });
}

void RunInChild(const std::function<void()>& work, void* result, size_t size) {
  void* const shared = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) Fail("cannot map memory to share with a child");
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    work();
    std::memcpy(shared, result, size);
    std::_Exit(EXIT_SUCCESS);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
    Fail("a child did not finish its measurement");
  std::memcpy(result, shared, size);
  munmap(shared, size);
}

ScratchFolder::ScratchFolder()
    : path_(std::filesystem::temp_directory_path() / "unspool-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) Fail("cannot make " + path_);
}

ScratchFolder::~ScratchFolder() { std::filesystem::remove_all(path_); }

Measurements RunBenchmarks() {
  MedianReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::Shutdown();
  std::printf("\n");
  return reporter.measurements();
}

void ReportAtLeast(const std::string& what, double value, double target,
                   const char* unit) {
  Report(value >= target, what, value, "at least", target, unit);
}

void ReportAtMost(const std::string& what, double value, double target,
                  const char* unit) {
  Report(value <= target, what, value, "at most", target, unit);
}

void Fail(const std::string& why) {
  std::fflush(stdout);
  std::fprintf(stderr, "benchmark failed: %s\n", why.c_str());
  std::_Exit(EXIT_FAILURE);
}

void PrepareOrFail() {
  if (const int error = unspool_prepare(); error != 0) {
    Fail(std::string("unspool_prepare: ") + std::strerror(error));
  }
}

double NumberAfter(const std::string& text, const std::string& label) {
  const size_t start = text.find(label);
  if (start == std::string::npos) Fail("no '" + label + "' in: " + text);
  return std::stod(text.substr(start + label.size()));
}

void* LoadOrFail(const char* soname) {
  void* library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) Fail(dlerror());
  return library;
}

}  // namespace unspool::bench
