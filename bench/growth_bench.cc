// Time and memory of each parser, on a usual input and on one ten times as
// large. Each runs in a process of its own, less the cost of one on a tiny
// input.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool/jit.h>
#include <unspool/perf.h>

#include <cstdio>
#include <string>
#include <vector>

#include "bench/harness.h"
#include "tests/jitreg/perf/jitdump_bytes.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

// About as many functions as libc has.
constexpr int kUsual = 4000;
constexpr int kSizes[] = {1, kUsual, 10 * kUsual};

std::string Hex(uint64_t value) {
  char text[24];
  std::snprintf(text, sizeof text, "%zx", value);
  return text;
}

void WriteInputs(const std::string& stem, int count) {
  std::string assembly;
  std::string map;
  std::string dump = test::DumpHeader();
  std::string folded;
  std::string report =
      "*** Crash report (unspool format 1) ***\nThread 1 \"a\":\n";
  for (int i = 0; i < count; ++i) {
    const std::string name = "function_" + std::to_string(i);
    const uint64_t address = 0x1000'0000 + 256 * uint64_t{1} * i;
    assembly += ".type " + name + ",@function\n" + name +
                ": .cfi_startproc\npush %rbx\n.cfi_def_cfa_offset "
                "16\n.cfi_offset 3,-16\n"
                ".rept 8\ncall *%rdi\n.endr\npop %rbx\n.cfi_def_cfa_offset "
                "8\nret\n.cfi_endproc\n.size " +
                name + ",.-" + name + "\n";
    map += Hex(address) + " 100 " + name + "\n";
    dump += test::DebugRecord(address, {{0, 1, "a.js"}}) +
            test::LoadRecord(address, name);
    folded += "main;group_" + std::to_string(i / 20) + ";" + name + " 3\n";
    report += "  #" + std::to_string(i) + " 0x0000000010000000 ?? [library+0x" +
              Hex(0x1000 + 19 * i) + "]\n";
  }
  test::WriteFile(stem + ".s", assembly + ".section .note.GNU-stack\n");
  test::WriteFile(stem + ".map", map);
  test::WriteFile(stem + ".dump", dump);
  test::WriteFile(stem + ".folded", folded);
  test::WriteFile(
      stem + ".log",
      report +
          "Modules (load address, build ID, path):\n  0x0000000000000000 - " +
          stem + "/library\n*** End of report ***\n");
  test::Shell(".", "s='" + stem +
                       "'; mkdir $s && gcc -shared -nostdlib -Wl,--build-id "
                       "$s.s -o $s/library && '" +
                       test::UnspoolPath() + "' report $s.folded -o $s.pb.gz");
}

// Does the work that is in this library, in a child. Returns the exit status.
int Parse(const std::string& what, const std::string& path) {
  if (what == "prepare")
    return dlopen(path.c_str(), RTLD_NOW) == nullptr || unspool_prepare() != 0;
  if (what == "object") {
    const std::string object = test::ReadFile(path);
    unspool_jit_handle handle = 0;
    return unspool_jit_register_object(object.data(), object.size(), &handle);
  }
  const bool is_map = what == "map";
  const unspool_perf_files files = {
      sizeof files, is_map ? UNSPOOL_PERF_MAP : UNSPOOL_PERF_JITDUMP,
      is_map ? path.c_str() : nullptr, is_map ? nullptr : path.c_str()};
  unspool_perf_report report = {sizeof report, 0, 0, 0, 0};
  return unspool_perf_import(&files, is_map ? &report : nullptr,
                             is_map ? nullptr : &report) != UNSPOOL_PERF_OK ||
         report.entries == 0 || report.skipped != 0;
}

// Prints its seconds, which can be far fewer than a process's start takes.
int TimeParse(const std::string& what, const std::string& path) {
  if (what == "prepare") PrepareOrFail();
  const auto start = std::chrono::steady_clock::now();
  const int status = Parse(what, path);
  std::printf("%.9f", SecondsSince(start));
  return status;
}

double Measure(benchmark::State& state,
               const std::vector<std::string>& command) {
  // A child of this process would inherit its peak of memory.
  std::vector<std::string> timed = {"time", "-f", "%M"};
  timed.insert(timed.end(), command.begin(), command.end());
  const auto start = std::chrono::steady_clock::now();
  const test::Outcome outcome = test::RunCommand(timed);
  const double seconds = SecondsSince(start);
  if (outcome.status != 0) Fail(command[1] + " failed: " + outcome.errors);
  state.counters["KiB"] = std::stod(outcome.errors);
  return command[1] == "--parse" ? std::stod(outcome.output) : seconds;
}

struct Work {
  std::string name;
  std::vector<std::string> command;
  std::string extension;
};

void Run(const std::string& self) {
  const std::string unspool = test::UnspoolPath();
  const Work kWork[] = {{"prepare", {self, "--parse", "prepare"}, "/library"},
                        {"jit_object", {self, "--parse", "object"}, "/library"},
                        {"perf_map", {self, "--parse", "map"}, ".map"},
                        {"jitdump", {self, "--parse", "jitdump"}, ".dump"},
                        {"inspect", {unspool, "inspect"}, "/library"},
                        {"check", {unspool, "check"}, "/library"},
                        {"crash_report", {unspool, "symbolize"}, ".log"},
                        {"folded", {unspool, "report"}, ".folded"},
                        {"pprof", {unspool, "report"}, ".pb.gz"}};
  const ScratchFolder scratch;
  const std::string& folder = scratch.path();
  const auto name_of = [](const Work& work, int size) {
    return "growth/" + work.name + "/" + std::to_string(size);
  };
  for (const int size : kSizes) {
    const std::string stem = folder + "/" + std::to_string(size);
    WriteInputs(stem, size);
    for (const Work& work : kWork) {
      std::vector<std::string> command = work.command;
      command.push_back(stem + work.extension);
      RegisterTimed(name_of(work, size), [=](benchmark::State& state) {
        return Measure(state, command);
      })->Unit(benchmark::kMillisecond);
    }
  }
  const Measurements measured = RunBenchmarks();
  for (const Work& work : kWork) {
    const auto found = [&](int size) {
      return measured.contains(name_of(work, size));
    };
    if (!std::ranges::all_of(kSizes, found)) continue;
    const auto growth = [&](const auto& cost_of) {
      const auto at = [&](int size) {
        return cost_of(measured.at(name_of(work, size)));
      };
      // Noise can hide the smaller cost, which then counts as a miss.
      return (at(10 * kUsual) - at(1)) / std::max(at(kUsual) - at(1), 0.0);
    };
    // Linear growth gives 10, and quadratic 100.
    ReportAtMost("time at ten times the size, " + work.name,
                 growth([](const Measurement& cost) { return cost.time; }), 20,
                 "x");
    ReportAtMost("memory at ten times the size, " + work.name,
                 growth([](const Measurement& cost) {
                   return cost.counters.at("KiB").value;
                 }),
                 20, "x");
  }
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  if (argc == 4 && argv[1] == std::string("--parse"))
    return unspool::bench::TimeParse(argv[2], argv[3]);
  const std::string self = argv[0];
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run(self);
}
