// Names and lines of generated code that a program tells other tools of.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "tests/profile/recording.h"
#include "tests/support/source_line.h"

namespace unspool::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;

constexpr char kJitPrograms[] = "tests/profile/workloads/jits";

// "FUNCTION FILE:LINE"
std::set<std::string> GeneratedPlaces(const Recorded& recorded) {
  std::set<std::string> places;
  for (const profile::Location& location : recorded.profile.locations) {
    if (!recorded.profile.IsGenerated(location)) continue;
    for (const symbolize::Place& place : location.places)
      places.insert(place.function + " " + place.file + ":" +
                    std::to_string(place.line));
  }
  return places;
}

TEST(Jitdump, GivesReusedAddressesTheNameAndLineOfTheirTime) {
  const Recording recording = Record({kJitPrograms, "InJitdump"},
                                     {.variables = {"FOLDER=" + MakeFolder()}});
  EXPECT_NEAR(recording.WeightOf(";old;") / recording.WeightOf(";new;"), 3,
              0.8);
  EXPECT_THAT(GeneratedPlaces(recording),
              ElementsAre("new q.x:7", "old q.x:3"));
}

TEST(Jitdump, NamesSamplesThatCameBeforeItWasWrittenOut) {
  const Recording recording = Record({kJitPrograms, "InBufferedJitdump"},
                                     {.variables = {"FOLDER=" + MakeFolder()}});
  EXPECT_GT(recording.ShareOf(";old;"), 80);
  EXPECT_EQ(recording.WeightOf("[anonymous]"), 0);
}

// Node 20 often writes garbage for the file, so there may be no lines.
TEST(Jitdump, OfNodeGivesNames) {
  const std::string folder = AbsolutePath(MakeFolder());
  WriteFile(folder + "/a.js", R"(function spin(n) {
    let sum = 0; for (let i = 0; i < n; ++i) sum = (sum * 33 + i) | 0; return sum;
  }
  for (let i = 0; i < 2000; ++i) spin(100000);)");
  const Recording recording =
      Record({"env", "-C", folder, "node", "--perf-prof", "a.js"});
  EXPECT_GT(recording.ShareOf("spin " + folder + "/a.js"), 50);
}

TEST(IntelJit, RegistersLoadsUpdatesAndUnloadsAndTellsTheUsersCollector) {
  const std::string folder = AbsolutePath(MakeFolder());
  Shell(folder, R"(echo '#include <stdio.h>
    int Initialize(void) { return fprintf(stderr, "start"), 0; }
    int NotifyEvent(int event, int* id) { return fprintf(stderr, " %d/%d", event, *id); }' |
    gcc -xc -shared -fPIC - -o users.so)");
  const Outcome outcome = RunUnspool(
      {"run", UnspoolPath(), "run", kJitPrograms, "ToldToIntel"},
      {.variables = {"INTEL_JIT_PROFILER64=" + folder + "/users.so"}});
  EXPECT_EQ(outcome.output,
            "1\n"
            "first:a.q:10 first:a.q:20 ::0 \n"
            "first:a.q:10 first:a.q:20 cold::0 \n"
            "first::0 first::0 cold::0 \n"
            "better:b.q:10 better:b.q:20 cold::0 \n"
            "::0 over::0 cold::0 \n"
            "::0 over::0 ::0 \n"
            "second:c.q:10 second:c.q:20 ::0 \n");
  EXPECT_EQ(outcome.errors, "start 13/1 13/1 15/1 15/1 13/2 14/1 21/3");
}

TEST(IntelJit, NamesTheKernelsOfOneDnn) {
  for (const std::string sampler : {"inside", "outside"}) {
    const Recording recording =
        Record({"--sampler", sampler, kJitPrograms, "OneDnn"},
               {.variables = {"OMP_NUM_THREADS=1"}});
    EXPECT_GT(recording.ShareOf(";jit_"), 50) << recording.outcome.errors;
    EXPECT_LT(recording.ShareOf("[anonymous]"), 20) << recording.outcome.errors;
    // A kernel may run on a buffer, and a snapshot then has only that.
    if (sampler == "outside") continue;
    EXPECT_GT(recording.ShareOf(";dnnl_sgemm;"), 80);
    EXPECT_GT(recording.CompleteShare(), 90) << recording.outcome.errors;
  }
}

TEST(IrLines, AreInCrashReportsAndInHotInstructions) {
  const std::string folder = MakeFolder();
  const Outcome crash = RunUnspool({"run", kJitPrograms, "CrashesInIr"},
                                   {.variables = {"FOLDER=" + folder}});
  const std::filesystem::path file =
      std::filesystem::directory_iterator(folder)->path();
  EXPECT_THAT(
      crash.errors,
      ContainsRegex("#0 [^\n]* sum_rows at [^\n]*" + file.filename().string() +
                    ":" + std::to_string(LineOf(file, "load volatile")) + " "));
  EXPECT_THAT(crash.errors, ContainsRegex("> +[0-9]+ \\| +%cell = load"));
  const Recording recording =
      Record({kJitPrograms, "SpinsInIr"}, {.variables = {"FOLDER=" + folder}});
  const std::string hot =
      RunUnspool({"report", "--hot", recording.path}).output;
  const std::string label = ".ll:";
  ASSERT_THAT(hot, ContainsRegex("sum_rows at [^\n]*" + label));
  EXPECT_THAT(std::stoul(hot.substr(hot.find(label) + label.size())),
              testing::AllOf(testing::Ge(LineOf(file, "load volatile")),
                             testing::Le(LineOf(file, "br i1"))));
}

}  // namespace
}  // namespace unspool::test
