// A capture at every malloc of real programs, beside libunwind's.
#include <sstream>
#include <string>

#include "bench/allocating_programs.h"
#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

// Returns the seconds of one capture by unspool.
double Measure(benchmark::State& state, const Program& program) {
  const test::Outcome outcome = test::RunCommand(
      program.command,
      {.variables = {
           "LD_PRELOAD=" + test::AbsolutePath("bench/libmalloc_probe.so"),
           // As heap profilers ask. Otherwise small objects bypass malloc.
           "PYTHONMALLOC=malloc"}});
  double captures = 0;
  double frames = 0;
  double differences = 0;
  double ours = 0;
  double theirs = 0;
  std::istringstream line(outcome.errors);
  line >> captures >> frames >> differences >> ours >> theirs;
  if (outcome.status != 0 || !line || captures == 0)
    Fail(program.name + " failed: " + outcome.errors);
  if (differences != 0) Fail(program.name + ": the traces differ");
  state.counters["mallocs"] = captures;
  state.counters["depth"] = frames / captures;
  state.counters["libunwind_ns"] = theirs / captures;
  state.counters["speed_up"] = theirs / ours;
  return ours / captures * 1e-9;
}

void Run() {
  const ScratchFolder folder;
  for (const Program& program : AllocatingPrograms(folder.path())) {
    RegisterTimed("malloc/" + program.name, [=](benchmark::State& state) {
      return Measure(state, program);
    });
  }
  for (const auto& [name, measurement] : RunBenchmarks()) {
    ReportAtLeast("speed-up over libunwind, " + name,
                  measurement.counters.at("speed_up"), 3, "x");
  }
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}
