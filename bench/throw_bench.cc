// What remembering the throw site adds to a throw, beside cpptrace.
#include <cstdio>
#include <string>

#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

void Run() {
  const ScratchFolder scratch;
  const auto build = [&](const std::string& name, const std::string& flags) {
    std::string program = scratch.path() + "/" + name;
    test::Shell(".", "g++ -O2 -Iinclude bench/throw_workload.cc " + flags +
                         " -o " + program);
    return program;
  };
  const std::string plain = build("plain", "");
  std::map<std::string, std::string> commands = {
      {"library", "LD_LIBRARY_PATH=cli/tree/lib " +
                      build("unspool",
                            "-DWITH_UNSPOOL -Wl,--no-as-needed "
                            "cli/tree/lib/libunspool_exceptions.so.0 "
                            "cli/tree/lib/libunspool.so.0")},
      {"run", test::UnspoolPath() + " run -- " + plain}};
  std::map<std::string, std::string> references = {{"library", plain},
                                                   {"run", plain}};
  if (const std::string cpptrace = test::ToolPath("cpptrace");
      cpptrace.empty()) {
    std::puts(
        "cpptrace is not measured, since ./dev bench has not fetched it.");
  } else {
    // It brings a newer C++ runtime, which its reference gets too.
    const std::string runtime = "LD_LIBRARY_PATH=" + cpptrace + "/lib ";
    commands["cpptrace"] =
        runtime +
        build("cpptrace",
              "-DWITH_CPPTRACE -I" + cpptrace + "/include " + cpptrace +
                  "/lib/libcpptrace.so -Wl,--allow-shlib-undefined");
    references["cpptrace"] = runtime + plain;
  }
  for (const auto& [way, command] : commands) {
    for (const std::string depth : {"1", "10", "50"}) {
      const auto time = [depth](const std::string& program) {
        return std::stod(test::Shell(".", program + " " + depth + " 0.1"));
      };
      RegisterCompared(
          std::string("throw/").append(way).append("/").append(depth),
          [time, timed = command](benchmark::State& /*state*/) {
            return time(timed);
          },
          [time, reference = references[way]] { return time(reference); });
    }
  }
  for (const auto& [name, measurement] : RunBenchmarks()) {
    if (name.find("cpptrace") == std::string::npos)
      ReportAtMost("added to " + name,
                   100 / measurement.counters.at("speed_up") - 100, 10, "%");
  }
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}
