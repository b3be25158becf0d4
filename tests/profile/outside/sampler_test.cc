// The sampler outside the process, and the options that came with it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <sstream>

#include "tests/profile/recording.h"
#include "tests/support/child.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr char kWaits[] = "tests/profile/workloads/waits";

TEST(Outside, FindsAKnownSplit) {
  const Recording recording =
      Record({"--sampler", "outside", "-F", "999", kPrograms, "Split"});
  EXPECT_NEAR(recording.ShareOf("Seventy"), 70, 3);
  EXPECT_NEAR(recording.ShareOf("Twenty"), 20, 3);
  EXPECT_NEAR(recording.WeightOf("main"), 1.5e9, 0.3e9);
  EXPECT_EQ(recording.CompleteShare(), 100);
  EXPECT_THAT(RunUnspool({"report", "--hot", recording.path}).output,
              ContainsRegex("0x[0-9a-f]+  (jnz|sub) "));
}

TEST(Outside, IsChosenWhereThePreloadCannotServe) {
  const std::string folder = MakeFolder();
  WriteFile(folder + "/a.c",
            R"(
    #include <time.h>
    void Work(void) { while (clock() < CLOCKS_PER_SEC / 10) for (volatile int i = 0; i < 1000000; ++i); }
    int main() { Work(); return 3; })");
  Shell(folder, "gcc -static a.c -o static && musl-gcc a.c -o musl");
  for (const auto& [name, reason] :
       {std::pair("/static", "is statically linked"), {"/musl", "uses musl"}}) {
    const Recording recording = Record({"-F", "2000", folder + name});
    EXPECT_EQ(recording.outcome.status, 3);
    EXPECT_THAT(
        recording.outcome.errors,
        ContainsRegex(std::string("sampler: +outside, since '.*' ") + reason));
    EXPECT_GT(recording.ShareOf("main;Work"), 95);
    EXPECT_GT(recording.CompleteShare(), 95) << recording.outcome.errors;
  }
  EXPECT_THAT(Record({"true"}).outcome.errors,
              ContainsRegex("sampler: +inside"));
}

TEST(Outside, NamesRegisteredCodeRightOrNotAtAll) {
  const auto record = [](const char* scenario) {
    return Record({"--sampler", "outside", "-F", "999",
                   "tests/profile/workloads/jits", scenario});
  };
  EXPECT_GT(record("Orc").WeightOf(";scan_table;filter_row;load_price;"),
            150e6);
  const Recording reused = record("RegisteredForLonger");
  const auto weight = [&](const std::string& name, const char* callee) {
    return reused.WeightOf(";" + name +
                           ";unspool::test::(anonymous namespace)::" + callee);
  };
  EXPECT_GT(weight("old", "InOld"), 100e6);
  EXPECT_GT(weight("new", "InNew"), 0);
  EXPECT_EQ(weight("old", "InNew"), 0);
  EXPECT_EQ(weight("new", "InOld"), 0);
}

TEST(Outside, MarksAStackThatIsDeeperThanItsSnapshot) {
  const Recording recording = Record(
      {"--sampler", "outside", "-F", "2000", kWaits, "DeeperThanASnapshot"});
  EXPECT_NEAR(
      recording.ShareOf("[cut off: deeper than the snapshot];LargeFrames"), 50,
      10);
  for (const profile::Sample& sample : recording.profile.samples) {
    if (const std::string stack = recording.StackOf(sample);
        stack.find("Working") != std::string::npos) {
      EXPECT_THAT(
          stack,
          ContainsRegex("^(_start.*DeeperThanASnapshot\\(\\)(;LargeFrames){21}|"
                        "\\[cut off[^;]*(;LargeFrames){30,33});Working"));
    }
  }
}

TEST(Outside, CountsSamplesThatAreLost) {
  EXPECT_THAT(Record({"--sampler", "outside", "-F", "2000", kPrograms,
                      "StopsTheCollector"})
                  .outcome.errors,
              ContainsRegex("[0-9]+ samples were lost"));
}

TEST(Outside, HasTheAddressesOfPageFaults) {
  const Recording recording = Record(
      {"--sampler", "outside", "-e", "page-faults", kPrograms, "Faults"});
  EXPECT_GT(recording.ShareOf("TouchPages"), 50);
  EXPECT_THAT(RunUnspool({"report", "--hot", recording.path}).output,
              ContainsRegex("in TouchPages[^\n]*\n +touches 0x[0-9a-f]*018 "));
}

// Runs `then` in a shell once the command has attached. There, $! is the
// command.
Recording Attach(pid_t process, const std::string& options,
                 const std::string& then) {
  const std::string folder = MakeFolder();
  const std::string errors = Shell(
      folder, "set -m; " + UnspoolPath() + " record -p " +
                  std::to_string(process) + " " + options +
                  " 2>errors & until grep -qs . errors; do sleep 0.01; done; " +
                  then + "; wait $!; cat errors");
  return {Recorded(folder + "/unspool.pb.gz"),
          folder + "/unspool.pb.gz",
          {.output = "", .errors = errors}};
}

TEST(Attach, FollowsOldAndNewThreadsAndChildren) {
  const Child child({kWaits, "Attached"});
  const Recording recording =
      Attach(child.id(), "-F 2000",
             "echo >/proc/" + std::to_string(child.id()) + "/fd/0");
  EXPECT_EQ(recording.WeightOf("Early"), 0);
  for (const char* name : {"InOldThread", "InNewThread", "InNewChild"})
    EXPECT_NEAR(recording.WeightOf(name), 100e6, 25e6) << name;
  EXPECT_GT(recording.CompleteShare(), 99);
  EXPECT_THAT(recording.outcome.errors, HasSubstr("of 2 processes"));
  for (const profile::Sample& sample : recording.profile.samples)
    EXPECT_THAT(recording.StackOf(sample), testing::StartsWith("waits;"));
}

TEST(Attach, LeavesTheProcessAsItWas) {
  Child child({kWaits, "Attached"});
  AwaitStates(child.id());
  const auto state = [&] {
    return Shell(
        "/proc/" + std::to_string(child.id()),
        "cat maps; ls fd; grep -hE '^Sig[PBIC]|ctxt_switches' task/*/status");
  };
  const std::string before = state();
  const Recording interrupted =
      Attach(child.id(), "-e wall", "sleep 0.2; kill -INT $!");
  EXPECT_NEAR(interrupted.ShareOf("std::thread::join()"), 50, 5)
      << interrupted.outcome.errors;
  EXPECT_NEAR(interrupted.ShareOf("getc"), 50, 5);
  EXPECT_EQ(interrupted.ShareOf("waits;[waiting];"), 100);
  EXPECT_GE(
      Attach(child.id(), "-e wall --duration 0.3", "true").WeightOf("getc"),
      300e6);
  EXPECT_EQ(state(), before);
}

TEST(Attach, ServesALibraryThatHasBeenDeleted) {
  const std::string folder = MakeFolder();
  Shell(
      folder,
      R"(echo 'void Work(void) { for (;;); }' | gcc -xc - -shared -fPIC -o libwork.so
    echo 'int main() { write(1, "ready\n", 6); Work(); }' | gcc -w -xc - -L. -lwork -Wl,-rpath,$PWD -o program)");
  const Child child({folder + "/program"});
  std::filesystem::remove(folder + "/libwork.so");
  const Recording recording = Attach(child.id(), "--duration 0.3", "true");
  EXPECT_EQ(recording.ShareOf(";main;"), 100);
  EXPECT_EQ(recording.CompleteShare(), 100);
}

TEST(Attach, SaysWhatTheSystemForbids) {
  if (geteuid() != 0 ||
      ReadFile("/proc/sys/kernel/perf_event_paranoid") != "2\n")
    GTEST_SKIP() << "it needs root, and perf_event_paranoid at 2";
  std::string folder = "/tmp/unspool-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  Shell(folder,
        "cp -rL " + AbsolutePath("cli/tree") + " tree; chmod -R a+rwX .");
  const auto as_nobody = [&](const std::string& options) {
    return Shell(folder,
                 "! setpriv --reuid=65534 --regid=65534 --clear-groups "
                 "tree/bin/unspool record " +
                     options + " 2>&1");
  };
  EXPECT_THAT(as_nobody("--kernel true"),
              AllOf(HasSubstr("kernel.perf_event_paranoid at 1"),
                    HasSubstr("-e cpu-timer")));
  EXPECT_THAT(as_nobody("-p " + std::to_string(getpid())),
              HasSubstr("CAP_PERFMON"));
  EXPECT_THAT(as_nobody("-p 2147483647"), HasSubstr("there is no process"));
  std::filesystem::remove_all(folder);
}

TEST(Wall, ShowsWhereAProgramBlocksAndInterruptsNothing) {
  const Recording recording =
      Record({"-e", "wall", "-F", "999", kWaits, "Mixed"});
  int interruptions = -1;
  double long_ns = 0;
  double short_ns = 0;
  std::istringstream(recording.outcome.output) >> interruptions >> long_ns >>
      short_ns;
  EXPECT_EQ(interruptions, 0);
  EXPECT_NEAR(recording.WeightOf("Mixed();LongWait") / long_ns, 1, 0.1);
  // On a busy machine, some are longer than the rest and may all be missed.
  EXPECT_NEAR((recording.WeightOf("Mixed();ShortWait") +
               recording.WeightOf("not seen")) /
                  short_ns,
              1, 0.2);
  EXPECT_GT(recording.WeightOf("Mixed();ShortWait") / short_ns, 0.5);
  EXPECT_NEAR(recording.WeightOf("[running];_start"), 200e6, 50e6);
  for (const profile::Sample& sample : recording.profile.samples)
    EXPECT_THAT(recording.StackOf(sample),
                Not(ContainsRegex("^\\[waiting\\].*Working")));
}

TEST(Wall, GivesALongWaitNoneOfTheTimeOfShortOnesBetween) {
  const Recording recording = Record({"-e", "wall", kWaits, "Alternating"});
  double long_ns = 0;
  double short_ns = 0;
  std::istringstream(recording.outcome.output) >> long_ns >> short_ns;
  EXPECT_LT(recording.WeightOf("LongWait"), long_ns + short_ns / 4);
  EXPECT_GT(recording.WeightOf("ShortWait"), short_ns / 3);
}

TEST(Outside, SaysThatShortThreadsHaveNoSamples) {
  for (const char* event : {"cpu", "wall"}) {
    const Recording recording = Record({"--sampler", "outside", "-e", event,
                                        "-F", "99", kWaits, "BriefThreads"});
    EXPECT_THAT(recording.outcome.errors,
                HasSubstr("threads or processes ended with no sample"));
  }
}

TEST(Wall, WakesNoneOfAThousandIdleThreads) {
  const Recording recording = Record({"-e", "wall", kWaits, "IdleThreads"});
  EXPECT_EQ(recording.outcome.output, "0\n");
  EXPECT_GT(recording.WeightOf(";Idle;"), 900 * 1.5e9)
      << recording.outcome.errors;
}

class EitherSampler : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Of, EitherSampler,
                         testing::Values("inside", "outside"),
                         [](const auto& test) { return test.param; });

TEST_P(EitherSampler, FollowsADaemonFromItsDelayOn) {
  const Recording recording =
      Record({"--sampler", GetParam(), "--merge", "--delay", "1", "--duration",
              "60", kWaits, "Daemon"});
  EXPECT_EQ(recording.WeightOf("Early"), 0);
  EXPECT_NEAR(recording.WeightOf("Working"), 200e6, 50e6);
}

TEST_P(EitherSampler, WritesTheProfileWhenTheTimeIsUpAndTheProgramRunsOn) {
  const std::string folder = MakeFolder();
  EXPECT_EQ(
      Shell(folder, UnspoolPath() + " record --sampler " + GetParam() +
                        " --duration 0.2 -- sh -c 'until [ -s unspool.pb.gz ]; "
                        "do :; done; exit 7' 2>/dev/null || echo $?"),
      "7\n");
  EXPECT_GT(Recorded(folder + "/unspool.pb.gz").profile.TotalCount(), 0);
}

TEST_P(EitherSampler, MergesATreeUnderItsPrograms) {
  const std::string script =
      std::string("awk 'BEGIN { while (++i < 2e6); }'; ") + kPrograms +
      " AfterExec; " + kPrograms + " AfterExec; :";
  const Recording merged =
      Record({"--sampler", GetParam(), "--merge", "sh", "-c", script});
  EXPECT_NEAR(merged.WeightOf("programs;_start"), 300e6, 60e6);
  EXPECT_GT(merged.WeightOf("awk;"), 0);
  EXPECT_EQ(Shell(std::filesystem::path(merged.path).parent_path(), "ls"),
            "profile.pb.gz\n");
  EXPECT_THAT(
      RunUnspool({"report", merged.path, "--process", "programs"}).output,
      ContainsRegex("(9[5-9].[0-9]|100.0)%  After\n"));
  EXPECT_THAT(
      Record({"--sampler", GetParam(), "sh", "-c", script}).outcome.errors,
      HasSubstr("--merge would write one profile"));
}

}  // namespace
}  // namespace unspool::test
