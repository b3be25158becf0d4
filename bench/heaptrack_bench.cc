// heaptrack, unmodified, as it comes and with libunspool_backtrace preloaded.
#include <string>

#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

// About 600,000 allocations.
constexpr char kQuery[] =
    "with recursive n(i) as (select 1 union all select i + 1 from n where i < "
    "100000) "
    "select count(distinct upper(hex(i) || 'a')) from n";

// heaptrack's own script would add its analysis, in a second process, to the
// time.
void Track(const std::string& output, const std::string& preload) {
  const test::Outcome outcome = test::RunCommand(
      {"sqlite3", ":memory:", kQuery},
      {.variables = {
           "LD_PRELOAD=/usr/lib/heaptrack/libheaptrack_preload.so " + preload,
           "DUMP_HEAPTRACK_OUTPUT=" + output}});
  if (outcome.status != 0 || !outcome.errors.empty())
    Fail("sqlite3 failed under heaptrack: " + outcome.errors);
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
  for (const std::string way : {"libunwind", "unspool"}) {
    const std::string preload =
        way == "unspool"
            ? test::AbsolutePath("cli/tree/lib/libunspool_backtrace.so.0")
            : "";
    benchmark::RegisterBenchmark(("heaptrack/" + way).c_str(),
                                 [=](benchmark::State& state) {
                                   while (state.KeepRunning())
                                     Track(folder + "/" + way, preload);
                                 })
        ->UseRealTime()
        ->Iterations(1)
        ->Unit(benchmark::kMillisecond);
  }
  const Measurements measured = RunBenchmarks();
  if (measured.size() == 2) {
    const std::string stacks = StacksIn(folder, "unspool");
    if (stacks.empty() || stacks != StacksIn(folder, "libunwind"))
      Fail("heaptrack's stacks differ");
    ReportAtLeast("speed of a program under heaptrack",
                  measured.at("heaptrack/libunwind").time /
                      measured.at("heaptrack/unspool").time,
                  1, "x");
  }
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}
