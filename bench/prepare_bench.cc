// What it costs to load the library, and to call unspool_prepare.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unspool/unspool.h>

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
  return SecondsSince(start);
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

void Register(const char* name, const char* library) {
  RegisterTimed(name, [=](benchmark::State& state) {
    const Cost cost = InChild([&] { return MeasureHere(library); });
    state.counters["second_call_us"] = cost.second_seconds * 1e6;
    state.counters["table_bytes"] = cost.table_bytes;
    state.counters["eh_frame_bytes"] = cost.eh_frame_bytes;
    return cost.first_seconds;
  })->Unit(benchmark::kMillisecond);
}

// A program that does nothing, with a library preloaded.
void RegisterStart(const std::string& name, const std::string& library) {
  benchmark::RegisterBenchmark(
      ("start/" + name).c_str(),
      [=](benchmark::State& state) {
        std::string preload = "LD_PRELOAD=" + library;
        char program[] = "/bin/true";
        char* const arguments[] = {program, nullptr};
        char* const variables[] = {preload.data(), nullptr};
        while (state.KeepRunning()) {
          pid_t child = 0;
          int status = 0;
          if (posix_spawn(&child, program, nullptr, nullptr, arguments,
                          variables) != 0 ||
              waitpid(child, &status, 0) != child || status != 0)
            Fail("cannot run /bin/true with " + preload);
        }
      })
      ->UseRealTime()
      ->Iterations(50)
      ->Unit(benchmark::kMicrosecond);
}

void Run() {
  Dl_info core = {};
  dladdr(reinterpret_cast<void*>(unspool_prepare), &core);
  RegisterStart("bare", "");
  RegisterStart("unspool", core.dli_fname);
  RegisterStart("libunwind", "libunwind.so.8");
  Register(kStartUpModules, nullptr);
  Register(kWithLlvm, "libLLVM-14.so.1");
  for (const auto& [name, measurement] : RunBenchmarks()) {
    if (name.starts_with("start/")) continue;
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
