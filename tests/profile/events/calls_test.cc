// unspool record -e calls, and stacks under other tools' probes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "profile/calls/uprobes.h"
#include "tests/profile/recording.h"
#include "tests/support/child.h"

namespace unspool::test {
namespace {

using profile::Uprobes;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr char kCaller[] = "tests/profile/workloads/events";

// The parameter says whether to use uprobes.
class Calls : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam() && !Uprobes().is_allowed())
      GTEST_SKIP() << "uprobes need root";
    const Outcome trial = Run({"--include", "CountedA", "--dry-run", kCaller});
    if (trial.errors.find("a CPU that lends them") != std::string::npos)
      GTEST_SKIP() << trial.errors;
  }

  Outcome Run(std::vector<std::string> arguments,
              const RunOptions& options = {}) const {
    arguments.insert(arguments.begin(), {UnspoolPath(), "record", "-e", "calls",
                                         "--merge", "-o", path_});
    // In a user namespace, root has no privilege over the kernel.
    if (!GetParam() && Uprobes().is_allowed())
      arguments.insert(arguments.begin(), {"unshare", "--map-root-user"});
    return RunCommand(arguments, options);
  }

  Recording Count(const std::vector<std::string>& arguments,
                  const RunOptions& options = {}) const {
    const Outcome outcome = Run(arguments, options);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    EXPECT_THAT(outcome.errors,
                HasSubstr(GetParam() ? "by uprobes" : "breakpoints"));
    return {Recorded(path_), path_, outcome};
  }

  const std::string folder_ = AbsolutePath(MakeFolder());
  const std::string path_ = folder_ + "/calls.pb.gz";
};
INSTANTIATE_TEST_SUITE_P(By, Calls, testing::Bool(), [](const auto& how) {
  return how.param ? "Uprobes" : "Breakpoints";
});

TEST_P(Calls, AreCountedExactlyInThreadsAndChildren) {
  const Recording recording = Count(
      {"--include", "Counted[ABC]", "--exclude", "edB", kCaller, "Calls"});
  EXPECT_EQ(recording.WeightOf("CountedA"), 100 + 60 + 11 + 1);
  EXPECT_EQ(recording.WeightOf("CallsFromThread"), 60);
  EXPECT_EQ(recording.WeightOf("CountedB"), 0);
  EXPECT_EQ(recording.WeightOf("CountedC"), 7);
  EXPECT_EQ(recording.WeightOf("CountedInline"), 0);
  EXPECT_EQ(recording.CompleteShare(), 100);
  EXPECT_THAT(recording.outcome.errors, Not(HasSubstr("note:")));
}

// It needs more static TLS than glibc keeps spare.
TEST_P(Calls, AreCountedBesideJemalloc) {
  EXPECT_EQ(Count({"--include", "CountedA", kCaller, "CallsOnce"},
                  {.variables = {"LD_PRELOAD=libjemalloc.so.2"}})
                .WeightOf("CountedA"),
            1);
}

TEST_P(Calls, AreCountedAsTheDryRunSays) {
  std::vector<std::string> arguments = {"--include", "Counted|^strcasecmp$",
                                        "--exclude", "CountedD",
                                        kCaller,     "Calls"};
  const Recording recording = Count(arguments);
  std::filesystem::remove(path_);
  arguments.insert(arguments.begin(), "--dry-run");
  const std::string listing = Run(arguments).output;
  EXPECT_FALSE(std::filesystem::exists(path_));
  EXPECT_THAT(
      listing,
      AllOf(
          ContainsRegex("no   [^\n]*CountedD[^\n]*: excluded"),
          ContainsRegex("no   [^\n]*CountedInline[^\n]*: only inlined"),
          HasSubstr("no   strcasecmp: an IFUNC"), HasSubstr("\n4 functions"),
          HasSubstr(GetParam() ? "cannot be probed" : "more than the system")));
  for (const std::string name :
       {"CountedA", "CountedB", "CountedC", "CountedE", "CountedF"}) {
    EXPECT_THAT(listing,
                ContainsRegex(recording.WeightOf(name) != 0
                                  ? "yes  [^\n]*" + name
                                  : name + "[^\n]*: (more than|its first)"));
  }
  EXPECT_EQ(recording.outcome.errors.find("more than the system can watch") ==
                std::string::npos,
            GetParam());
}

TEST_P(Calls, InAPluginAreCountedFromItsConstructorOnAndNotInItsSuccessor) {
  Shell(folder_, R"(
    echo 'void NAME(void) {} void Entry(void) { NAME(); }
          __attribute__((constructor)) static void Start(void) { NAME(); }' >plugin.c
    gcc -shared -fPIC -DNAME=Wanted plugin.c -o first.so
    gcc -shared -fPIC -DNAME=Others plugin.c -o second.so && ln first.so link.so)");
  const Recording recording =
      Count({"--include", "^Wanted$", kCaller, "CallsPlugins"},
            {.variables = {"FIRST=" + folder_ + "/first.so",
                           "SECOND=" + folder_ + "/second.so",
                           "THIRD=" + folder_ + "/link.so"}});
  EXPECT_EQ(recording.WeightOf("Start;Wanted"), 2);
  EXPECT_EQ(recording.WeightOf("Entry;Wanted"), 40);
  EXPECT_EQ(recording.profile.TotalWeight(), 42);
  EXPECT_THAT(recording.outcome.errors, Not(HasSubstr("note:")));
}

TEST_P(Calls, InAStaticProgramAreCountedOrSaidToBeMissing) {
  Shell(folder_, R"(
    echo 'void Wanted(void) {} int main(void) { for (int i = 0; i < 9; ++i) Wanted(); }' |
      gcc -xc -g -static-pie - -o program
    objcopy --strip-symbol=Wanted program nameless)");
  EXPECT_EQ(Count({"--include", "^Wanted$", folder_ + "/program"})
                .WeightOf("main;Wanted"),
            9);
  EXPECT_THAT(Count({"--include", "^Wanted$", "env", folder_ + "/program"})
                  .outcome.errors,
              HasSubstr("/program' may be missing"));
  const Outcome nameless =
      Run({"--include", "^Wanted$", "--dry-run", folder_ + "/nameless"});
  EXPECT_EQ(nameless.status, 1);
  EXPECT_THAT(nameless.output, HasSubstr("no   Wanted: no symbol"));
}

TEST_P(Calls, ThatAreLostAreCounted) {
  const Recording recording =
      Count({"--include", "CountedA", kCaller, "CallsWhileUnread"});
  EXPECT_THAT(recording.outcome.errors,
              HasSubstr(std::to_string(5000 - recording.profile.TotalWeight()) +
                        " of 5000 calls were lost"));
}

TEST(RunningProcess, HasItsCallsCounted) {
  const std::string folder = AbsolutePath(MakeFolder());
  const Child child({kCaller, "CallsWhenTold"}, {"GO=" + folder + "/go"});
  Shell(folder, UnspoolPath() + " record -e calls --include CountedB -p " +
                    std::to_string(child.id()) +
                    " 2>log & until grep -q unspool: log; do sleep 0.01; done; "
                    "touch go; wait $!");
  EXPECT_EQ(Recorded(folder + "/unspool.pb.gz").WeightOf("CountedB"), 25);
}

// It probes its own Middle, as another tool would, and spins in Inner.
constexpr char kProbed[] = R"c(
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
extern char __ehdr_start;
volatile int sum;
__attribute__((noipa)) void Inner(int crashes) {
  for (int i = 0; i < 3000; ++i) sum += i;
  if (crashes) *(volatile int*)0 = 0;
}
__attribute__((noipa)) void Middle(int crashes) { Inner(crashes); sum++; }
__attribute__((noipa)) void Outer(int crashes) { Middle(crashes); sum++; }
int main(int count, char** words) {
  struct perf_event_attr probe = {.size = sizeof probe, .config = words[1][0] == 'r',
      .config1 = (long)"/proc/self/exe", .config2 = (char*)Middle - &__ehdr_start};
  if (fscanf(fopen("/sys/bus/event_source/devices/uprobe/type", "r"), "%u", &probe.type) != 1 ||
      syscall(SYS_perf_event_open, &probe, 0, -1, -1, 0) < 0) return 1;
  while (clock() < CLOCKS_PER_SEC / 4) Outer(count > 2);
})c";

TEST(OtherProbes, LeaveStacksWholeOrSayWhyTheyEnd) {
  if (!Uprobes().is_allowed()) GTEST_SKIP() << "uprobes need root";
  const std::string folder = AbsolutePath(MakeFolder());
  WriteFile(folder + "/probed.c", kProbed);
  Shell(folder, "gcc -O2 probed.c -o probed");
  for (const char* sampler : {"inside", "outside"}) {
    for (const std::string probe : {"entry", "return"}) {
      const Recording recording = Record(
          {"--sampler", sampler, "-F", "2000", folder + "/probed", probe});
      EXPECT_EQ(recording.outcome.status, 0);
      EXPECT_GT(recording.WeightOf("Inner"), 0);
      EXPECT_EQ(recording.WeightOf(
                    probe == "entry" ? "main;Outer;Middle;Inner"
                                     : "[cut off: return probe];Middle;Inner"),
                recording.WeightOf("Inner"))
          << sampler << ' ' << probe << recording.outcome.errors;
    }
  }
  EXPECT_THAT(RunUnspool({"run", folder + "/probed", "return", "crash"}).errors,
              AllOf(HasSubstr("Middle"), HasSubstr("return probe")));
}

}  // namespace
}  // namespace unspool::test
