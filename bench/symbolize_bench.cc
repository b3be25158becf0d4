// unspool symbolize beside addr2line and llvm-symbolizer, each as a new
// process.
#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "bench/harness.h"
#include "tests/support/command.h"
#include "tests/symbolize/oracle.h"

namespace unspool::bench {
namespace {

struct Work {
  std::string name;
  std::string path;
  size_t address_count;
};

std::vector<std::string> CommandOf(const std::string& tool,
                                   const std::string& path) {
  if (tool == "unspool")
    return {test::UnspoolPath(), "symbolize", "-afiC", "-e", path};
  if (tool == "addr2line") return {"addr2line", "-afiC", "-e", path};
  return {"llvm-symbolizer-14", "--addresses", "--obj=" + path};
}

// Spread over the whole file, which is harder than a real trace.
std::string RandomCallSites(const Work& work) {
  const std::vector<uint64_t> sites = test::CallSites(work.path);
  std::mt19937 random(1);
  std::vector<uint64_t> chosen(work.address_count);
  for (uint64_t& address : chosen) address = sites[random() % sites.size()];
  return test::AsInput(chosen);
}

size_t CountLinesFound(const std::string& output) {
  size_t count = 0;
  for (size_t i = 1; i + 1 < output.size(); ++i) {
    count += output[i] == ':' && output[i - 1] >= 'A' && output[i + 1] >= '1' &&
             output[i + 1] <= '9';
  }
  return count;
}

void Measure(benchmark::State& state, const std::vector<std::string>& command,
             const std::string& input) {
  while (state.KeepRunning()) {
    const test::Outcome outcome = test::RunCommand(command, {.input = input});
    const size_t lines = CountLinesFound(outcome.output);
    if (outcome.status != 0 ||
        lines < static_cast<size_t>(std::ranges::count(input, '\n')) / 2) {
      Fail(command[0] + " found too few lines: " + outcome.errors);
    }
    state.counters["lines"] = static_cast<double>(lines);
  }
}

void Run() {
  const Work kWork[] = {{"libc/32", test::LibcPath(), 32},
                        {"libc/10000", test::LibcPath(), 10000},
                        {"command/32", test::UnspoolPath(), 32},
                        {"command/10000", test::UnspoolPath(), 10000}};
  for (const Work& work : kWork) {
    const std::string input = RandomCallSites(work);
    for (const std::string tool : {"unspool", "addr2line", "llvm-symbolizer"}) {
      benchmark::RegisterBenchmark(
          ("symbolize/" + work.name + "/" + tool).c_str(), Measure,
          CommandOf(tool, work.path), input)
          ->UseRealTime()
          ->Iterations(1)
          ->Unit(benchmark::kMillisecond);
    }
  }
  const Measurements measured = RunBenchmarks();
  for (const Work& work : kWork) {
    const auto time = [&](const char* tool) {
      const auto found = measured.find("symbolize/" + work.name + "/" + tool);
      return found != measured.end() ? found->second.time : 0;
    };
    const auto [faster, slower] =
        std::minmax({time("addr2line"), time("llvm-symbolizer")});
    if (time("unspool") == 0 || faster == 0) continue;
    ReportAtLeast("speed over the slower symbolizer, " + work.name,
                  slower / time("unspool"), 1, "x");
    ReportAtLeast("speed over the faster symbolizer, " + work.name,
                  faster / time("unspool"), 1, "x");
  }
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}
