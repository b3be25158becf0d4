// Small programs alone, under unspool run and under unspool record.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "tests/crash/report.h"
#include "tests/interpose/preload/hosts.h"

namespace unspool::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr char kHealthy[] = "tests/interpose/preload/programs/healthy";
constexpr char kCrashing[] = "tests/interpose/preload/programs/crashing";
constexpr char kMeasuring[] = "tests/interpose/preload/programs/measuring";

std::vector<std::string> LinesOf(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

auto ScenariosOf(const char* program) {
  return testing::ValuesIn(LinesOf(RunCommand({program, "--list"}).output));
}

std::string NameOf(const testing::TestParamInfo<std::string>& info) {
  return info.param;
}

using Healthy = testing::TestWithParam<std::string>;

TEST_P(Healthy, BehavesAsItDoesAlone) {
  const std::vector<std::string> command = {kHealthy, GetParam()};
  const Outcome alone = RunUnder({}, command);
  ASSERT_EQ(alone.errors, "");
  ASSERT_EQ(alone.status, GetParam() == "DiesOfSigio" ? -SIGIO : 0);
  for (const auto& launcher : {UnderRun(), UnderRecord(),
                               UnderRecord("cpu-timer"), UnderHeapProfile()}) {
    SCOPED_TRACE(testing::PrintToString(launcher));
    const Outcome hosting = RunUnder(launcher, command);
    EXPECT_EQ(hosting.status, ShellStatus(alone)) << hosting.errors;
    EXPECT_EQ(hosting.output, alone.output);
    if (launcher[1] == "run") {
      EXPECT_EQ(hosting.errors, "");
    }
  }
}
INSTANTIATE_TEST_SUITE_P(, Healthy, ScenariosOf(kHealthy), NameOf);

using Crashing = testing::TestWithParam<std::string>;

TEST_P(Crashing, LeavesOneReportAndDiesAsItDoesAlone) {
  const std::vector<std::string> command = {kCrashing, GetParam()};
  ASSERT_EQ(RunUnder({}, command).status, -SIGSEGV);
  EXPECT_EQ(RunUnder(UnderRecord(), command).status, 128 + SIGSEGV);
  const Outcome outcome =
      RunUnder({UnspoolPath(), "run", "--json", "--no-lines"}, command);
  EXPECT_EQ(outcome.status, 128 + SIGSEGV);
  const std::vector<Report> reports = ReportsIn(outcome.errors);
  ASSERT_EQ(reports.size(), 1) << outcome.errors;
  EXPECT_THAT(reports[0].Stack().at(0), HasSubstr("Culprit"));
}
INSTANTIATE_TEST_SUITE_P(, Crashing, ScenariosOf(kCrashing), NameOf);

struct Footprint {
  int64_t mapped_kib;
  int64_t resident_kib;
};

Footprint AddedBy(const std::vector<std::string>& launcher, int threads) {
  const auto measure = [&](const std::vector<std::string>& prefix) {
    const std::vector<std::string> lines =
        LinesOf(RunUnder(prefix, {kMeasuring, "Footprint"},
                         {"THREADS=" + std::to_string(threads)})
                    .output);
    return Footprint{std::stol(lines.at(0)), std::stol(lines.at(1))};
  };
  const Footprint alone = measure({});
  const Footprint hosting = measure(launcher);
  const Footprint added = {hosting.mapped_kib - alone.mapped_kib,
                           hosting.resident_kib - alone.resident_kib};
  std::cout << launcher[1] << " with " << threads << " more threads adds "
            << added.mapped_kib << " KiB mapped, " << added.resident_kib
            << " KiB resident\n";
  return added;
}

// With its guard.
constexpr int64_t kAlternateStackKib = 384;

TEST(Memory, OfRunIsFourMebibytesAndAnAlternateStackForEachThread) {
  for (const int threads : {0, 16, 200}) {
    const Footprint added = AddedBy(UnderRun(), threads);
    EXPECT_LE(added.mapped_kib, 4096 + (1 + threads) * kAlternateStackKib);
    EXPECT_LE(added.resident_kib, 2048 + threads * 8);
  }
}

TEST(Memory, OfRecordAddsTheRingAndASamplerForEachThread) {
  for (const int threads : {0, 16, 200}) {
    const Footprint added = AddedBy(UnderRecord(), threads);
    EXPECT_LE(added.mapped_kib,
              8192 + (1 + threads) * (kAlternateStackKib + 256));
    EXPECT_LE(added.resident_kib, 6144 + threads * 64);
  }
}

TEST(Memory, CanBeLockedWithinTheUsualLimit) {
  const std::string folder = MakeFolder();
  Shell(folder, R"(echo '#include <sys/mman.h>
    int main(void) { return mlockall(MCL_CURRENT | MCL_FUTURE); }' | gcc -x c - -o locks)");
  std::vector<std::string> command = {"prlimit", "--memlock=8388608",
                                      folder + "/locks"};
  if (geteuid() == 0)
    command.insert(command.begin(), {"setpriv", "--bounding-set=-ipc_lock"});
  ASSERT_EQ(RunUnder({}, command).status, 0);
  EXPECT_EQ(RunUnder(UnderRun(), command).status, 0);
}

TEST(Libraries, AreThoseThatItHasAloneAndOurOwn) {
  const std::vector<std::string> command = {kMeasuring, "Libraries"};
  const std::vector<std::string> alone = LinesOf(RunUnder({}, command).output);
  for (const auto& launcher : {UnderRun(), UnderRecord()}) {
    std::vector<std::string> shared;
    for (const std::string& path :
         LinesOf(RunUnder(launcher, command).output)) {
      if (!testing::Value(path,
                          testing::ContainsRegex(
                              "/lib(unspool_preload|dl|Zydis|Zycore)\\.so")))
        shared.push_back(path);
    }
    EXPECT_THAT(shared, testing::UnorderedElementsAreArray(alone));
  }
  EXPECT_THAT(alone, Contains(HasSubstr("libgcc_s")));
}

}  // namespace
}  // namespace unspool::test
