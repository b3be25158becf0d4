// The time and memory that the first unspool_prepare of a process takes.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <string>

#include "bench/footprint.h"
#include "bench/harness.h"

namespace unspool::bench {
namespace {

constexpr char kStartUpModules[] = "prepare/start_up_modules";
constexpr char kWithLlvm[] = "prepare/with_libLLVM-14";

struct Cost {
  double first_seconds;
  // With nothing loaded or closed since the first call.
  double second_seconds;
  double table_bytes;
  double eh_frame_bytes;
};

double TimePrepare() {
  const auto start = std::chrono::steady_clock::now();
  PrepareOrFail();
  const auto stop = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(stop - start).count();
}

Cost MeasureHere(const char* library) {
  if (library != nullptr) LoadOrFail(library);
  Cost cost = {};
  cost.eh_frame_bytes = static_cast<double>(LoadedEhFrameBytes());
  const auto before = static_cast<double>(AnonymousResidentBytes());
  cost.first_seconds = TimePrepare();
  cost.table_bytes = static_cast<double>(AnonymousResidentBytes()) - before;
  if (cost.table_bytes <= 0) Fail("the tables are not in anonymous memory");
  cost.second_seconds = TimePrepare();
  return cost;
}

// This process never prepares, so each child starts with no tables.
Cost MeasureInChild(const char* library) {
  void* shared = mmap(nullptr, sizeof(Cost), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) Fail("cannot map memory to share with a child");
  const pid_t child = fork();
  if (child == 0) {
    *static_cast<Cost*>(shared) = MeasureHere(library);
    std::_Exit(EXIT_SUCCESS);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
    Fail("the child that calls unspool_prepare did not finish");
  }
  const Cost cost = *static_cast<Cost*>(shared);
  munmap(shared, sizeof(Cost));
  return cost;
}

void Measure(benchmark::State& state, const char* library) {
  while (state.KeepRunning()) {
    const Cost cost = MeasureInChild(library);
    state.SetIterationTime(cost.first_seconds);
    state.counters["second_call_us"] = cost.second_seconds * 1e6;
    state.counters["table_bytes"] = cost.table_bytes;
    state.counters["eh_frame_bytes"] = cost.eh_frame_bytes;
  }
}

void Register(const char* name, const char* library) {
  benchmark::RegisterBenchmark(name, Measure, library)
      ->UseManualTime()
      ->Iterations(1)
      ->Unit(benchmark::kMillisecond);
}

void Run() {
  Register(kStartUpModules, nullptr);
  Register(kWithLlvm, "libLLVM-14.so.1");
  for (const auto& [name, measurement] : RunBenchmarks()) {
    ReportAtMost("table memory over .eh_frame, " + name,
                 measurement.counters.at("table_bytes") /
                     measurement.counters.at("eh_frame_bytes"),
                 1, "x");
    if (name == kWithLlvm) {
      ReportAtMost("time, " + name, measurement.time, 100, " ms");
    }
  }
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}
