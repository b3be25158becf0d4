// Other threads neither outrun a report nor die of it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>

#include "tests/crash/report.h"

namespace unspool::test {
namespace {

// The rival tries to end the process while the helper runs.
Report ReportBeside(const std::string& scenario,
                    std::vector<std::string> variables) {
  const std::string mark = MakeFolder() + "/mark";
  variables.insert(
      variables.begin(),
      {"FLAGS=5", "ENDING=_exit", "MARK=" + mark,
       "HELPER=" + HelperScript(": >" + mark + "; exec /bin/sleep 0.1")});
  return ReportOf(scenario, -SIGSEGV, variables);
}

TEST(Rival, CannotExitOrExecThoughItIsNotListed) {
  for (const char* ending : {"ENDING=exit", "ENDING=_exit", "ENDING=exec"})
    EXPECT_EQ(ReportBeside("RivalEnds", {ending}).Count("/threads"), 1);
}

TEST(Rival, IsStoppedWithoutAListOfThreads) {
  EXPECT_EQ(
      ReportBeside("InPod",
                   {"FLAGS=1", "NEXT=RivalEnds",
                    "CALL=" + std::to_string(SYS_getdents64),
                    "RESULT=" + std::to_string(SECCOMP_RET_ERRNO | EPERM)})
          .Count("/threads"),
      1);
}

TEST(Rival, IsStoppedThoughItStartsDuringTheReport) {
  EXPECT_EQ(ReportBeside("RivalStartsLate", {}).Count("/threads"), 1);
}

TEST(Rival, ThatBlocksTheSignalIsHeldInExit) {
  EXPECT_EQ(ReportBeside("RivalIsDeaf", {"ENDING=exit"}).Count("/threads"), 1);
}

TEST(Rival, IsStoppedAndListedWithNoSignalQuotaOrUnknownToLibc) {
  for (const char* scenario : {"RivalWithNoSignalQuota", "RivalIsRawClone"}) {
    const Report report = ReportBeside(scenario, {"FLAGS=1"});
    EXPECT_THAT(report.Stack(report.Count("/threads") - 1),
                testing::Contains(testing::HasSubstr("EndDuringReport")))
        << scenario;
  }
}

Outcome RunWithDump(const std::string& scenario) {
  return RunScenario(scenario,
                     {"FLAGS=8", "DUMP_SIGNAL=" + std::to_string(SIGUSR2)});
}

TEST(Question, DoesNotSurviveExec) {
  const Outcome outcome = RunWithDump("ExecWithQuestionPending");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.output, "survived\n");
}

TEST(Question, NeverReachesTheProgramsOwnHandler) {
  const Outcome outcome = RunWithDump("QuestionComesLate");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.output, "own\n");
}

}  // namespace
}  // namespace unspool::test
