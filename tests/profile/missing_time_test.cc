// What a profile says of the CPU time that it lacks.
#include "profile/collect/missing_time.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>
#include <unspool/profile.h>

#include <regex>

#include "absl/strings/str_join.h"
#include "cli/record/process_watch.h"
#include "profile/collect/summary.h"
#include "tests/profile/recording.h"
#include "tests/profile/workloads/spin.h"

SPINNER(BeforeStart)
SPINNER(AfterStart)

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr char kUnsampled[] = "tests/profile/workloads/unsampled";
// Most of the 300 ms that the workloads hide.
constexpr char kHidden[] =
    "[1-3][0-9][0-9]\\.[0-9] ms of CPU time \\([0-9]+%\\)";

std::string NotesOf(const Recorded& recorded) {
  return absl::StrJoin(recorded.profile.notes, "\n");
}

auto Explains(const std::string& where, const std::string& why) {
  return ContainsRegex(kHidden + (" was not sampled" + where + "\\. [^\n]*") +
                       why);
}

// Spins for the milliseconds in its argument, or for 300.
std::string BuildStaticProgram() {
  const std::string folder = MakeFolder();
  WriteFile(folder + "/a.c", R"(
    #include <stdlib.h>
    #include <time.h>
    int main(int count, char** words) {
      while (clock() < 1000 * (count > 1 ? atoi(words[1]) : 300))
        for (volatile int i = 0; i < 100000; ++i) {}
    })");
  Shell(folder, "gcc -static a.c -o alone");
  return folder + "/alone";
}

double MillisecondsUsed(const std::string& summary) {
  std::smatch match;
  if (!std::regex_search(summary, match, std::regex("used: +([0-9.]+) ms")))
    throw std::runtime_error(summary);
  return std::stod(match[1]);
}

TEST(MissingTime, IsNotClaimedOfAProgramThatIsWhollySampled) {
  const Recording recording = Record({kUnsampled, "Spins"});
  EXPECT_NEAR(MillisecondsUsed(recording.outcome.errors), 325, 25);
  EXPECT_THAT(NotesOf(recording),
              Not(ContainsRegex("not sampled|missing from|kernel")));
}

TEST(MissingTime, WithNoSamplesTellsTheTimeThatWasUsed) {
  const Recording recording =
      Record({"-e", "major-faults", kUnsampled, "Spins"});
  EXPECT_THAT(recording.outcome.errors,
              AllOf(ContainsRegex("used:? +3[0-9][0-9]\\.[0-9] ms of CPU time"),
                    Not(ContainsRegex("too short|not sampled"))));
}

TEST(MissingTime, IsNotThatOfASampledChild) {
  const Recording recording =
      Record({"sh", "-c", std::string(kUnsampled) + " Spins; true"});
  EXPECT_THAT(NotesOf(recording), Not(ContainsRegex("[0-9]{3}\\.[0-9] ms")));
}

TEST(MissingTime, InTheKernel) {
  const Recording recording = Record({kUnsampled, "InKernel"});
  const auto says_so =
      ContainsRegex(kHidden + std::string(" was spent in the kernel"));
  EXPECT_THAT(NotesOf(recording), AllOf(says_so, Not(HasSubstr("unknown"))));
  EXPECT_THAT(recording.outcome.errors, says_so);
  EXPECT_THAT(NotesOf(Record({"-e", "cpu-timer", kUnsampled, "InKernel"})),
              Not(ContainsRegex("in the kernel|missing from")));
}

TEST(MissingTime, WhileTheSignalIsBlocked) {
  for (const char* event : {"cpu", "page-faults"}) {
    const Recording recording =
        Record({"-e", event, kUnsampled, "BlocksSignal"});
    EXPECT_THAT(recording.outcome.errors,
                Explains(R"( in the thread 'a\) b\\x0a\\x1b\[1m' \([0-9]+\))",
                         "Signal 33.* was blocked"));
  }
}

TEST(MissingTime, OnceTheHandlerIsGone) {
  EXPECT_THAT(NotesOf(Record({kUnsampled, "IgnoresSignal"})),
              Explains(" in the thread [^.]*", "took away the handler"));
}

TEST(MissingTime, InAThreadFromARawClone) {
  EXPECT_THAT(NotesOf(Record({kUnsampled, "RawThread"})),
              ContainsRegex(kHidden + std::string(".* in the thread 'raw'")));
}

TEST(MissingTime, AfterExec) {
  EXPECT_THAT(
      NotesOf(Record({kUnsampled, "Execs"},
                     {.variables = {"PROGRAM=" + BuildStaticProgram()}})),
      Explains("", "alone' is statically linked"));
  EXPECT_THAT(NotesOf(Record({kUnsampled, "ExecsItselfWithNoEnvironment"})),
              Explains("", "unsampled' lacks LD_PRELOAD"));
}

TEST(MissingTime, InAChild) {
  const std::string child = " in the child process '[a-z]+' \\([0-9]+\\)";
  const auto expect = [&](const std::string& command, const char* why) {
    EXPECT_THAT(NotesOf(Record({"sh", "-c", command + "; true"})),
                Explains(child, why));
  };
  const std::string program = kUnsampled;
  expect(BuildStaticProgram(), "alone' is statically linked");
  expect("env -i " + program + " Spins", "lacks LD_PRELOAD");
  expect(program + " ForksWithoutHandlers", "raw clone");
  expect(program + " ForksInSandbox", "seccomp filter");
  if (geteuid() != 0) return;
  // A user namespace may have no other user.
  if (RunCommand({"setpriv", "--reuid=65534", "true"}).status == 0)
    expect(program + " ForksAsAnotherUser", "another user \\(65534\\)");
  expect("FOLDER=" + MakeFolder() + " " + program + " ForksInChroot", "chroot");
}

TEST(MissingTime, InChildrenTooShortToBeSeen) {
  EXPECT_THAT(
      NotesOf(Record(
          {"sh", "-c",
           "for i in $(seq 150); do " + BuildStaticProgram() + " 2; done"})),
      ContainsRegex("[1-9][0-9]{2}\\.[0-9] ms of CPU time.* child processes"));
}

TEST(MissingTime, CountsFromProfileStart) {
  const std::string program = BuildStaticProgram();
  const std::string helper = UnspoolPath();
  const std::string path = MakeFolder() + "/a.pb.gz";
  const unspool_profile_options options = {
      sizeof options, path.c_str(), nullptr, 0, 0, helper.c_str()};
  char summary[4000];
  BeforeStart(400000);
  RunCommand({program});
  ASSERT_EQ(unspool_profile_start(&options, summary, sizeof summary), 0);
  AfterStart(200000);
  RunCommand({program});
  ASSERT_EQ(unspool_profile_stop(summary, sizeof summary), 0);
  EXPECT_NEAR(MillisecondsUsed(summary), 200, 60);
  EXPECT_THAT(summary, AllOf(Explains(" in the child process [^.]*",
                                      "does not follow exec"),
                             Not(HasSubstr("unknown"))));
}

// This thread runs unsampled, and the test plays the sampler's part.
std::vector<std::string> ReasonsGiven(
    const std::vector<profile::ThreadRecord>& records) {
  const profile::Config config;
  cli::ProcessWatch watch(getpid(), config, cli::Origin::kProfileStart);
  watch.StartNow();
  watch.BeginImage(0);
  for (const profile::ThreadRecord& record : records) {
    watch.Add(profile::RecordType::kThread,
              {reinterpret_cast<const char*>(&record), sizeof record});
  }
  AfterStart(60000);
  watch.ReadClock();
  watch.Scan();
  const profile::Coverage coverage = watch.Finish();
  std::vector<std::string> reasons;
  for (const auto& [reason, gap] : coverage.gaps.by_reason())
    reasons.push_back(reason);
  return reasons;
}

TEST(MissingTime, HasTheReasonThatTheSamplerGives) {
  const auto self = static_cast<uint32_t>(gettid());
  for (const auto& [state, why] :
       {std::pair{profile::kNoTrigger, "No perf event or timer"},
        {profile::kOnFiber, "fibers"},
        {profile::kOwnSignalStack, "alternate signal stack"},
        {profile::kInSandbox, "seccomp filter"},
        {profile::kHandlerTaken, "took away the handler"}}) {
    EXPECT_THAT(ReasonsGiven({{self, profile::kSampled}, {self, state}}),
                ElementsAre(HasSubstr(why)));
  }
  EXPECT_THAT(ReasonsGiven({{self + 1, profile::kSampled}}),
              ElementsAre(HasSubstr("had not found the thread")));
  // An older sampler says nothing of any thread.
  EXPECT_THAT(ReasonsGiven({}), ElementsAre(Not(HasSubstr("had not found"))));
}

class Figures : public testing::Test {
 protected:
  static constexpr int64_t kMs = 1000000;

  std::vector<std::string> Notes(uint64_t count, uint64_t weight,
                                 remote::CpuTime used) {
    profile::Profile profile;
    profile.samples = {{{}, 0, count, weight}};
    statistics_.coverage.used = used;
    return DescribeMissingTime(profile, statistics_, config_);
  }

  profile::Config config_ = {.period_ns = 2 * kMs, .max_overhead_ppm = 10000};
  profile::Statistics statistics_;
};

TEST_F(Figures, HaveNoCauseWithoutEvidence) {
  EXPECT_THAT(Notes(250, 500 * kMs, {1000 * kMs, 0}),
              ElementsAre("500.0 ms of CPU time (50%) is missing from the "
                          "profile. The cause is unknown."));
}

TEST_F(Figures, AllowForNoise) {
  EXPECT_THAT(Notes(10, 20 * kMs, {60 * kMs, 0}), IsEmpty());
  EXPECT_THAT(Notes(4700, 9400 * kMs, {10000 * kMs, 0}), IsEmpty());
  // The ticks may have landed in user code by chance.
  EXPECT_THAT(Notes(50, 100 * kMs, {200 * kMs, 200 * kMs}),
              ElementsAre(HasSubstr("in the kernel")));
}

TEST_F(Figures, BlameNoMoreThanIsMissing) {
  statistics_.coverage.gaps.Add("A reason.", "", {500 * kMs, 0});
  EXPECT_THAT(Notes(500, 1000 * kMs, {900 * kMs, 100 * kMs}), IsEmpty());
  EXPECT_THAT(
      Notes(400, 800 * kMs, {1000 * kMs, 0}),
      ElementsAre("200.0 ms of CPU time (20%) was not sampled. A reason."));
}

TEST_F(Figures, TellWhatSamplingTook) {
  config_.kernel_cost_ns = 50000;
  statistics_.costs[150000] = 500;
  EXPECT_THAT(Notes(500, 900 * kMs, {1000 * kMs, 0}),
              ElementsAre(AllOf(HasSubstr("took 100.0 ms of CPU time (10.0%)"),
                                HasSubstr("over the --max-overhead of 1%"))));
  config_.max_overhead_ppm = 500000;
  EXPECT_THAT(Notes(500, 900 * kMs, {1000 * kMs, 0}),
              ElementsAre(Not(HasSubstr("--max-overhead"))));
}

TEST(Summary, CountsWeightAndNotSamples) {
  profile::Profile profile;
  profile.mappings = {{"/named"}, {"/stripped"}};
  profile.mappings[1].gap = symbolize::NameGap::kNoDebugFile;
  profile.locations = {
      {1, 0, {{"main"}}}, {2, 1}, {.places = {{"[cut off: no rule]"}}}};
  profile.samples = {{{0}, 0, 999, 100}, {{1, 2}, 0, 1, 900}};
  profile::Statistics statistics;
  statistics.guessed_weight = 900;
  EXPECT_THAT(Summarise(profile, statistics),
              AllOf(HasSubstr("10.0% of stacks; 90.0% have a guessed frame"),
                    HasSubstr("named:     10.0% of frames"),
                    HasSubstr("stopped:   90.0% no rule"),
                    HasSubstr("'/stripped' is stripped")));
}

}  // namespace
}  // namespace unspool::test
