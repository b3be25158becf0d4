// What a hit of `unspool record -e calls` costs the thread that makes the call.
#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

constexpr int kCalls = 20000;

[[gnu::noipa]] void CountedFunction() { asm volatile(""); }

int PrintCostOfCall() {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kCalls; ++i) CountedFunction();
  return std::printf("%g", SecondsSince(start) / kCalls) < 0;
}

void Register(const std::string& trap,
              const std::vector<std::string>& command) {
  RegisterTimed("calls/" + trap, [=](benchmark::State& state) {
    const test::Outcome outcome = test::RunCommand(command);
    if (outcome.status != 0 || outcome.errors.find(trap) == std::string::npos)
      Fail("there are no " + trap + ": " + outcome.errors);
    state.counters["recorded"] = NumberAfter(outcome.errors, "samples:");
    return std::stod(outcome.output);
  })->Unit(benchmark::kMicrosecond);
}

void Run(const std::string& self) {
  const ScratchFolder scratch;
  std::vector<std::string> command = {test::UnspoolPath(),
                                      "record",
                                      "-e",
                                      "calls",
                                      "--include",
                                      "CountedFunction",
                                      "-o",
                                      scratch.path() + "/calls.pb.gz",
                                      self,
                                      "--call"};
  if (geteuid() == 0) {
    Register("uprobes", command);
    // There, root has no privilege over the kernel.
    command.insert(command.begin(), {"unshare", "--map-root-user"});
  }
  Register("breakpoints", command);
  RunBenchmarks();
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  if (argc == 2 && std::string(argv[1]) == "--call")
    return unspool::bench::PrintCostOfCall();
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run(argv[0]);
}
