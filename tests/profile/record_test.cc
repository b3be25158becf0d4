// unspool record, on programs whose profiles are known. They measure CPU time,
// so a busy machine changes nothing.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>

#include "tests/profile/recording.h"
#include "tests/support/source_line.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr char kJits[] = "tests/profile/workloads/jits";
// Of the 150 ms that most of them spend in each function.
constexpr double kMost = 100e6;

void ExpectSplit(const Recorded& recorded) {
  std::cout << "split of " << recorded.profile.TotalCount()
            << " samples: " << recorded.ShareOf("Seventy") << ' '
            << recorded.ShareOf("Twenty") << ' ' << recorded.ShareOf(";Ten")
            << '\n';
  EXPECT_NEAR(recorded.ShareOf("Seventy"), 70, 3);
  EXPECT_NEAR(recorded.ShareOf("Twenty"), 20, 3);
  EXPECT_NEAR(recorded.ShareOf(";Ten"), 10, 3);
  EXPECT_NEAR(recorded.WeightOf("main"), 1.5e9, 0.3e9);
  EXPECT_EQ(recorded.CompleteShare(), 100);
}

TEST(Record, FindsAKnownSplit) {
  const Recording recording = Record({"-F", "999", kPrograms, "Split"});
  ExpectSplit(recording);
  EXPECT_THAT(recording.outcome.errors,
              AllOf(HasSubstr("complete:  100.0% of stacks"),
                    ContainsRegex("named: +(99\\.|100)")));
  EXPECT_THAT(RunUnspool({"report", recording.path}).output,
              ContainsRegex("%  +(6[7-9]|7[0-3])\\.[0-9]%  Seventy\n"));
  EXPECT_THAT(
      RunUnspool({"report", "--hot", recording.path}).output,
      AllOf(HasSubstr("spin.h:" +
                      std::to_string(LineOf("tests/profile/workloads/spin.h",
                                            "profile: Spin")) +
                      "\n"),
            HasSubstr("inlined into Seventy at"),
            ContainsRegex("0x[0-9a-f]+  (jnz|sub) "),
            Not(HasSubstr("into Ten"))));
}

TEST(Record, HoldsAnOverheadByALowerRateAndWeighsToMatch) {
  // No machine takes a sample in the 2 us that this allows at full rate.
  const Recording recording =
      Record({"-F", "10000", "--max-overhead", "2", kPrograms, "Split"});
  EXPECT_LT(recording.profile.TotalCount(), 12000);
  EXPECT_NEAR(recording.WeightOf("main"), 1.5e9, 0.3e9);
  EXPECT_NEAR(recording.ShareOf("Seventy"), 70, 6);
}

Outcome WithoutPerf(const std::string& arguments) {
  return RunCommand(
      {kPrograms, "ForbidsPerf"},
      {.variables = {"COMMAND='" + UnspoolPath() + "' record " + arguments}});
}

TEST(Record, FallsBackToTimersAndSaysWhichRateItGot) {
  const std::string path = MakeFolder() + "/a.pb.gz";
  const Outcome outcome =
      WithoutPerf("-F 5000 -o " + path + " " + kPrograms + " Split");
  const Recorded recorded(path);
  ExpectSplit(recorded);
  const double rate = 1e9 * static_cast<double>(recorded.profile.TotalCount()) /
                      static_cast<double>(recorded.profile.TotalWeight());
  EXPECT_LT(rate, 1100);
  EXPECT_THAT(
      outcome.errors,
      AllOf(HasSubstr("POSIX timers were used"),
            HasSubstr("at " + std::to_string(std::lround(rate)) + " Hz")));
  EXPECT_THAT(WithoutPerf("--sampler outside -o " + path + " true").errors,
              HasSubstr("kernel.perf_event_paranoid"));
  EXPECT_THAT(WithoutPerf("-e wall -o " + path + " true").errors,
              HasSubstr("From inside, 'wall' signals threads that wait"));
  EXPECT_THAT(
      WithoutPerf("-e page-faults -o " + path + " true").errors,
      HasSubstr("cannot count page-faults: perf_event_open is forbidden"));
}

TEST(Record, HasLaterThreadsThoughTheyBlockAllSignals) {
  const Recording recording = Record({"-F", "999", kPrograms, "Threads"});
  EXPECT_EQ(recording.outcome.status, 0);
  for (const char* function : {"Before", "InWorker", "After"})
    EXPECT_GT(recording.WeightOf(function), kMost) << function;
  for (const profile::Sample& sample : recording.profile.samples) {
    if (recording.StackOf(sample).find("InWorker") == std::string::npos)
      continue;
    EXPECT_EQ(recording.profile.threads[sample.thread].name, "worker");
    EXPECT_THAT(recording.StackOf(sample),
                AllOf(HasSubstr("start_thread;"), Not(HasSubstr("preload"))));
  }
}

TEST(Record, GivesThreadsShorterThanAPeriodTheirShare) {
  const Recording recording = Record({"-F", "250", kPrograms, "ShortThreads"});
  EXPECT_NEAR(recording.WeightOf("InWorker") / 1000 /
                  std::stod(recording.outcome.output),
              1, 0.5);
}

TEST(Record, HasThreadsThatGlibcStartsAndTheirDestructors) {
  const Recording recording = Record({kPrograms, "TimerThread"});
  for (const char* function : {"InWorker", "InChild", "After"})
    EXPECT_GT(recording.WeightOf(function), kMost) << function;
}

TEST(Record, NeedsNoDescriptorAndNoSigprof) {
  const Recording recording = Record({"-F", "999", kPrograms, "Rude"});
  EXPECT_EQ(recording.outcome.status, 0);
  EXPECT_GT(recording.WeightOf("After"), kMost);
}

TEST(Record, SurvivesAProgramThatSandboxesItself) {
  const Recording recording =
      Record({"-F", "999", kPrograms, "SandboxesItself"});
  EXPECT_EQ(recording.outcome.status, 0);
  EXPECT_GT(recording.WeightOf("InWorker"), kMost);
}

TEST(Record, NamesALibraryThatWasClosedAndReplaced) {
  for (const std::string flag : {"--build-id", "--build-id=none"}) {
    const std::string folder = MakeFolder();
    Shell(
        folder,
        R"(echo 'static void NAME(void) { for (volatile int i = 0; i < 100000; ++i); } void run(void) { NAME(); }' > a.c
      for name in first other; do gcc -shared -fPIC a.c -DNAME=in_$name -o $name.so -Wl,)" +
            flag + "; done");
    const Recording recording = Record({"-F", "999", kPrograms, "Libraries"},
                                       {.variables = {"FOLDER=" + folder}});
    const std::string& addresses = recording.outcome.output;
    ASSERT_EQ(addresses.substr(0, addresses.size() / 2),
              addresses.substr(addresses.size() / 2));
    EXPECT_NEAR(recording.ShareOf("run;in_first"), 75, 5) << flag;
    EXPECT_NEAR(recording.ShareOf("run;in_other"), 25, 5) << flag;
  }
}

TEST(Record, NamesGeneratedCodeAsItWasAtTheTime) {
  for (const char* scenario : {"Registered", "InPerfMap"}) {
    const Recording recording = Record({"-F", "999", kJits, scenario});
    const std::string& map = recording.outcome.output;
    if (!map.empty()) std::filesystem::remove(map.substr(0, map.size() - 1));
    EXPECT_NEAR(recording.WeightOf(";old;") /
                    (recording.WeightOf(";old;") + recording.WeightOf(";new;")),
                0.75, 0.05)
        << scenario;
    const auto has_index = [](const profile::Location& location) {
      return !location.places.empty() &&
             location.places[0].bytecode_index == 17;
    };
    EXPECT_EQ(std::ranges::any_of(recording.profile.locations, has_index),
              map.empty());
  }
}

TEST(Record, HasTheInlinedCallsOfOrcCode) {
  EXPECT_GT(Record({"-F", "999", kJits, "Orc"})
                .WeightOf(";scan_table;filter_row;load_price;"),
            kMost);
}

TEST(Record, GivesEachChildAFile) {
  const Recording parent = Record({"-F", "999", kPrograms, "Forks"});
  const Recorded child(parent.path.substr(0, parent.path.size() - 5) +
                       std::to_string(std::stoi(parent.outcome.output)) +
                       ".pb.gz");
  EXPECT_GT(parent.WeightOf("Before"), kMost);
  EXPECT_EQ(parent.WeightOf("InChild"), 0);
  EXPECT_GT(child.ShareOf("InChild"), 95);

  const std::string folder = MakeFolder();
  const std::string program = AbsolutePath(kPrograms);
  Shell(folder, "'" + UnspoolPath() + "' record -o a.folded sh -c '" + program +
                    " AfterExec; " + program + " AfterExec; true'");
  EXPECT_EQ(Shell(folder, "grep -l ';After;' a.*.folded | wc -l"), "2\n");
}

TEST(Record, LeavesAProfileHoweverTheProgramEnds) {
  for (const auto& [end, status] : {std::pair{"crash", 128 + SIGSEGV},
                                    {"kill", 128 + SIGKILL},
                                    {"_exit", 3},
                                    {"exec", 0}}) {
    const Recording recording =
        Record({"-F", "999", kPrograms, "Ends"},
               {.variables = {std::string("END=") + end}});
    EXPECT_EQ(recording.outcome.status, status) << end;
    EXPECT_GT(recording.WeightOf("Before"), kMost) << end;
    EXPECT_EQ(recording.WeightOf(";After;") > kMost, status == 0) << end;
  }
}

TEST(Record, LeavesAProfileAfterCtrlC) {
  const std::string folder = MakeFolder();
  EXPECT_EQ(
      Shell(folder,
            "mkfifo ready; { read < ready; printf '\\3'; } | END=wait script "
            "-qec \"exec '" +
                UnspoolPath() + "' record -F 999 '" + AbsolutePath(kPrograms) +
                "' Ends > ready\" /dev/null > shown || echo $?"),
      "130\n");
  EXPECT_GT(Recorded(folder + "/unspool.pb.gz").WeightOf("Before"), kMost);
}

TEST(Record, PassesInputAndOutputThroughAndLeavesNothingBehind) {
  const std::string temporary =
      Shell(".", "mktemp -d /tmp/XXXXXX | tr -d '\\n'");
  const Recording recording =
      Record({"sh", "-c", "cat; ls $TMPDIR | wc -l; exit 7"},
             {.input = "typed\n", .variables = {"TMPDIR=" + temporary}});
  EXPECT_EQ(recording.outcome.status, 7);
  EXPECT_EQ(recording.outcome.output, "typed\n1\n");
  EXPECT_TRUE(std::filesystem::is_empty(temporary));
  std::filesystem::remove_all(temporary);
}

TEST(Record, WallTimeHasTheWaitAndCpuTimeDoesNot) {
  for (const char* sampler : {"inside", "outside"})
    EXPECT_GT(Record({"--sampler", sampler, "-e", "wall", "-F", "200",
                      kPrograms, "Waits"})
                  .WeightOf("Sleeping"),
              250e6);
  EXPECT_LT(Record({"-F", "200", kPrograms, "Waits"}).WeightOf("Sleeping"),
            20e6);
}

TEST(Record, PageFaultsHaveTheAddressesThatTheKernelSaw) {
  const Recording recording =
      Record({"-e", "page-faults", "-F", "2000", kPrograms, "Faults"});
  std::cout << recording.outcome.errors;
  EXPECT_NEAR(recording.WeightOf("TouchPages"), 50 * 4096, 20 * 4096);
  EXPECT_THAT(
      recording.outcome.errors,
      ContainsRegex("addresses: (100\\.0|9[5-9]\\.[0-9])% of [0-9]{2,} "));
  const uint64_t pages = std::stoull(recording.outcome.output, nullptr, 16);
  const auto heaviest = std::ranges::max_element(recording.profile.samples, {},
                                                 &profile::Sample::weight);
  const profile::DataAddresses& data =
      recording.profile.locations[heaviest->locations[0]].data;
  EXPECT_GE(data.lowest, pages);
  EXPECT_LT(data.highest, pages + 4096 * 4096);
  EXPECT_THAT(data.weights,
              AllOf(Not(testing::IsEmpty()),
                    testing::Each(testing::ResultOf(
                        [](auto entry) { return entry.first % 4096; }, 24))));
  EXPECT_THAT(
      RunUnspool({"report", "--hot", recording.path}).output,
      AllOf(
          HasSubstr("mov byte ptr ["),
          ContainsRegex("touches 0x[0-9a-f]+018 to 0x"),
          HasSubstr("programs.cc:" +
                    std::to_string(LineOf("tests/profile/workloads/programs.cc",
                                          "profile: Touch")))));
}

TEST(Record, HardwareCountersWorkOrSayWhyNot) {
  for (const std::string event :
       {"cycles", "l1-misses", "llc-misses", "dtlb-misses", "branch-misses"}) {
    const Outcome outcome =
        RunUnspool({"record", "-e", event, "-o", MakeFolder() + "/a.pb.gz",
                    "echo", "ran"});
    EXPECT_EQ(outcome.output, outcome.status == 0 ? "ran\n" : "");
    EXPECT_THAT(outcome.errors,
                HasSubstr(outcome.status == 0
                              ? "unspool: wrote"
                              : "cannot count " + event +
                                    ": this machine lacks that counter"));
  }
}

TEST(Record, CountsSamplesThatAreLost) {
  const Recording recording =
      Record({"-F", "2000", kPrograms, "StopsTheCollector"});
  EXPECT_THAT(recording.outcome.errors,
              ContainsRegex("[0-9]+ samples were lost"));
  EXPECT_THAT(RunUnspool({"report", recording.path}).output,
              ContainsRegex("Note: [0-9]+ samples were lost"));
}

TEST(Record, SaysWhereWalksStop) {
  const Recording recording = Record({kPrograms, "TooDeep"});
  EXPECT_THAT(recording.outcome.errors,
              ContainsRegex("stopped: +[0-9.]+% buffer full, in Deep\n"));
  EXPECT_GT(recording.ShareOf("[cut off: buffer full];Deep"), 80);
}

TEST(Record, RefusesWhatCannotWorkBeforeItStarts) {
  const std::string folder = MakeFolder();
  Shell(folder,
        "mkdir folder.html; echo old > kept.folded; echo 'int main() { return "
        "0; }' > a.c; gcc -static a.c");
  const auto expect = [&](std::vector<std::string> arguments,
                          const char* message) {
    arguments.insert(arguments.begin(),
                     {"record", "-o", folder + "/kept.folded"});
    arguments.insert(arguments.end(), {"echo", "ran"});
    const Outcome outcome = RunUnspool(arguments);
    EXPECT_EQ(outcome.status, 125) << message;
    EXPECT_THAT(outcome.errors, HasSubstr(message));
    EXPECT_EQ(outcome.output, "");
  };
  expect({"-o", "/no/such/a.pb.gz"},
         "cannot write '/no/such/a.pb.gz': No such file");
  expect({"-o", "/proc/a.pb.gz"}, "cannot write '/proc/a.pb.gz'");
  expect({"-o", folder + "/folder.html"}, "not a regular file");
  expect({"-o", "a.svg"}, "must end in .pb.gz, .folded or .html");
  expect({"-e", "cyclez"}, "there is no event 'cyclez'; there are cpu,");
  expect({"-F", "0"}, "from 1 to 10000 Hz");
  expect({"--max-overhead", "nan"}, "from 0.01 to 50 percent");
  expect({"--sampler", "inside", folder + "/a.out"},
         "is statically linked, which needs --sampler outside");
  expect({"--sampler", "outside", "-e", "cpu-timer"},
         "--kernel counts system time");
  expect({"--sampler", "above"}, "--sampler is inside or outside");
  expect({"--duration", "0"}, "--duration takes a positive number");
  expect({"--delay", "nan"}, "--delay takes a number");
  expect({"-p", "1"}, "a program or -p, but not both");
  EXPECT_EQ(ReadFile(folder + "/kept.folded"), "old\n");
}

}  // namespace
}  // namespace unspool::test
