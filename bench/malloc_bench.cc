// A capture at every malloc of real programs, beside libunwind's.
#include <sstream>
#include <string>
#include <vector>

#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

struct Program {
  std::string name;
  std::vector<std::string> command;
};

std::vector<Program> MakePrograms(const std::string& folder) {
  test::WriteFile(folder + "/a.cc",
                  "#include <map>\n"
                  "int Count(std::map<int, int>& m) { return m[1] + m[2]; }\n");
  std::string compiler = test::Shell(".", "g++ -print-prog-name=cc1plus");
  compiler.pop_back();
  test::Shell(folder, "g++ -E a.cc -o a.ii");
  return {
      {"python3",
       {"/usr/bin/python3", "-c",
        "import ast, inspect, json, argparse\n"
        "tree = ast.parse(inspect.getsource(argparse))\n"
        "json.loads(json.dumps([ast.dump(node) for node in tree.body]))"}},
      {"sqlite3",
       {"sqlite3", ":memory:",
        "create table t(a, b); create index by_b on t(b);"
        "with recursive n(i) as (select 1 union all select i + 1 from n where "
        "i < 30000) insert into t select i, hex(i * 7919) from n;"
        "select count(distinct upper(b) || a % 100) from t"}},
      {"cc1plus",
       {compiler, "-quiet", "-fpreprocessed", "-O2", folder + "/a.ii", "-o",
        "/dev/null"}}};
}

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
  for (const Program& program : MakePrograms(folder.path())) {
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
