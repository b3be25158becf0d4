// Recordings of the real perf, with its own reports as the oracle.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/profile/recording.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class PerfData : public testing::Test {
 protected:
  void SetUp() override {
    WriteFile(folder_ + "/a.c", R"(
      #include <time.h>
      #include <unistd.h>
      void Leaf(void) { while (clock() < CLOCKS_PER_SEC / 20) for (volatile int i = 0; i < 1000000; ++i); }
      void Middle(void) { Leaf(); }
      int main(int count, char** words) {
        Middle();
        if (count > 1 && fork() == 0) execv(words[1], words + 1);
        wait(0);
      })");
    Run("gcc -w -g a.c -o one && gcc -w -g -DMiddle=Other a.c -o two");
  }

  std::string Run(const std::string& script) const {
    return Shell(folder_, "export HOME=$PWD; unspool() { " + UnspoolPath() +
                              " \"$@\"; }; record() { perf record -q "
                              "--no-bpf-event -e cpu-clock:u \"$@\"; }\n" +
                              script);
  }

  Recorded Convert(const std::string& file = "perf.data") const {
    Run("unspool report " + file + " -o a.pb.gz");
    return Recorded(folder_ + "/a.pb.gz");
  }

  std::string folder_ = MakeFolder();
};

TEST_F(PerfData, InEachFormHasEverySampleThroughForkAndExec) {
  for (const std::string options :
       {"--call-graph dwarf", "--call-graph dwarf -z", "-g",
        "-e page-faults:u --call-graph dwarf", "--call-graph dwarf -o -"}) {
    SCOPED_TRACE(options);
    Run("rm -f perf.data; record " + options + " ./one ./two" +
        (options.ends_with('-') ? " >perf.data" : ""));
    const Recorded recorded =
        Convert(options.ends_with('-') ? "- <perf.data" : "perf.data");
    EXPECT_EQ(recorded.profile.TotalCount(),
              std::stoi(Run(
                  "perf script -G -F event -i perf.data | grep -c cpu-clock")));
    EXPECT_GT(recorded.ShareOf("main;Middle;Leaf"), 20);
    EXPECT_GT(recorded.ShareOf("main;Other;Leaf"), 20);
    EXPECT_GT(recorded.CompleteShare(), 98);
    for (const profile::Sample& sample : recorded.profile.samples)
      EXPECT_THAT(recorded.StackOf(sample),
                  Not(testing::ContainsRegex("^one;.*Other|^two;.*Middle")));
  }
}

TEST_F(PerfData, WithSeveralEventsOffersEach) {
  Run("record -e page-faults:u ./one");
  EXPECT_THAT(Run("unspool report perf.data"),
              HasSubstr("samples of page-faults, which --value chooses"));
  EXPECT_THAT(Run("unspool report perf.data --value page-faults"),
              HasSubstr(" page-faults in "));
  EXPECT_THAT(Run("! unspool report perf.data --value cycles 2>&1"),
              HasSubstr("there are cpu-clock, page-faults"));
}

TEST_F(PerfData, NeverUsesAnotherBuild) {
  Run("record --call-graph dwarf ./one; mkdir kept; mv one kept/; cp two one");
  EXPECT_GT(Convert().ShareOf("main;Middle;Leaf"), 90) << "perf keeps a copy";
  Run("rm -r .debug");
  EXPECT_GT(Convert().ShareOf("[cut off: file not found];[one]"), 90);
  EXPECT_THAT(Run("unspool report perf.data"),
              AllOf(HasSubstr("with the build ID"), Not(HasSubstr("Leaf"))));
  EXPECT_GT(Convert("perf.data -d kept").ShareOf("main;Middle;Leaf"), 90);
}

TEST_F(PerfData, ThatIsDamagedGivesWhatItHolds) {
  Run("record --call-graph dwarf ./one; head -c 300000 perf.data >cut; head -c "
      "50 perf.data >stub");
  EXPECT_GT(Convert("cut").profile.TotalCount(), 20);
  EXPECT_THAT(
      Run("unspool report cut -o a.folded 2>&1"),
      HasSubstr("only the first part of the recording, since it is cut short"));
  EXPECT_THAT(Run("! unspool report stub 2>&1"),
              HasSubstr("its header is cut short"));
  EXPECT_THAT(Run("! unspool report - < <(cat perf.data) 2>&1"),
              HasSubstr("give its name"));
}

TEST_F(PerfData, OfNodeIsNamedByItsMapOrItsJitdump) {
  WriteFile(folder_ + "/work.js", R"(console.log(process.pid);
    function inner(n) { return n < 2 ? n : inner(n - 1) + inner(n - 2); }
    function outer() { return inner(30) + 1; }
    while (process.cpuUsage().user < 5e5) outer();)");
  for (const std::string flag : {"--perf-basic-prof", "--perf-prof"}) {
    const int process =
        std::stoi(Run("record -F 999 -k mono --call-graph dwarf,32768 node "
                      "--no-turbo-inlining --always-sparkplug " +
                      flag + " work.js"));
    const Recorded recorded = Convert();
    Run("rm -f /tmp/perf-" + std::to_string(process) + ".map");
    EXPECT_GT(recorded.ShareOf("inner"), 70) << flag;
    EXPECT_GT(recorded.ShareOf("outer"), 70) << flag;
    EXPECT_GT(recorded.CompleteShare(), 90) << flag;
  }
}

TEST_F(PerfData, IsNamedByWhatUnspoolHasExported) {
  const int process = std::stoi(
      Run("record -F 999 -k mono --call-graph dwarf " +
          AbsolutePath("tests/profile/workloads/jits") + " Exported"));
  EXPECT_THAT(Run("unspool report perf.data --lines --sort total"),
              HasSubstr("scan [JIT] at query.sql:17\n"));
  EXPECT_THAT(Run("rm -r unspool-jit-*; unspool report perf.data --sort total; "
                  "rm /tmp/perf-" +
                  std::to_string(process) + ".map"),
              HasSubstr("scan [JIT]\n"));
}

}  // namespace
}  // namespace unspool::test
