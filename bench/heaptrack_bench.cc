// heaptrack, unmodified, as it comes and with libunspool_backtrace preloaded.
#include <string>

#include "bench/allocating_programs.h"
#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

// heaptrack's own script would add its analysis, in a second process, to the
// time. Returns nanoseconds.
double Track(const std::vector<std::string>& command, const std::string& output,
             const std::string& preload) {
  const auto start = std::chrono::steady_clock::now();
  const test::Outcome outcome = test::RunCommand(
      command,
      {.variables = {
           "LD_PRELOAD=/usr/lib/heaptrack/libheaptrack_preload.so " + preload,
           "DUMP_HEAPTRACK_OUTPUT=" + output, "PYTHONMALLOC=malloc"}});
  if (outcome.status != 0 || !outcome.errors.empty())
    Fail(command[0] + " failed under heaptrack: " + outcome.errors);
  return SecondsSince(start) * 1e9;
}

// How often each stack in SQLite allocated. Only the offset in its page is kept
// of an address, since modules move from run to run.
std::string StacksIn(const std::string& folder, const std::string& file) {
  return test::Shell(folder,
                     "/usr/lib/heaptrack/libexec/heaptrack_interpret <" + file +
                         " >data 2>/dev/null && heaptrack_print -F stacks data "
                         ">/dev/null && grep sqlite3_step stacks | "
                         "sed -E 's/0x[0-9a-f]*([0-9a-f]{3})/\\1/g' | sort");
}

void Run() {
  const ScratchFolder scratch;
  const std::string& folder = scratch.path();
  const std::string preload =
      test::AbsolutePath("cli/tree/lib/libunspool_backtrace.so.0");
  for (const Program& program : AllocatingPrograms(folder)) {
    if (program.name == "node" || program.name == "python3-sqlite3") continue;
    const std::string stem = folder + "/" + program.name;
    RegisterCompared(
        "heaptrack/" + program.name,
        [=](benchmark::State& /*state*/) {
          return Track(program.command, stem + ".ours", preload);
        },
        [=] { return Track(program.command, stem + ".theirs", ""); });
  }
  for (const auto& [name, measurement] : RunBenchmarks()) {
    // The others' allocations depend on their addresses. programs_bench
    // compares their traces.
    if (name == "heaptrack/sqlite3") {
      const std::string stacks = StacksIn(folder, "sqlite3.ours");
      if (stacks.empty() || stacks != StacksIn(folder, "sqlite3.theirs"))
        Fail("heaptrack's stacks differ");
    }
    ReportAtLeast("speed of the whole program, " + name,
                  measurement.counters.at("speed_up"), 1, "x");
  }
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}
