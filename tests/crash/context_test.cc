// Annotations, fibers and the callback.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "tests/crash/report.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST(Annotations, AreBoundedAndBelongToTheirThreads) {
  const Report report = ReportOf("Annotated", -SIGSEGV);
  EXPECT_EQ(report["/annotations/version"],
            "1.2 \"beta\"\n*** End of report ***\n\\xff");
  EXPECT_EQ(report["/annotations/gone"], "");
  EXPECT_EQ(report["/threads/0/annotations/request"], "17");
  EXPECT_EQ(report["/threads/1/annotations/request"], "");
  EXPECT_EQ(report["/threads/1/annotations/0"], "");
  EXPECT_THAT(report["/threads/1/annotations/query"],
              AllOf(testing::SizeIs(1023), EndsWith("éé...")));
}

TEST(Annotations, CannotForgeALineOfText) {
  const std::string text = RunScenario("Annotated").errors;
  EXPECT_THAT(
      text,
      HasSubstr(
          R"(Annotation:  version = "1.2 "beta"\x0a*** End of report ***\x0a\xff")"));
  EXPECT_THAT(text, HasSubstr("  Annotation: request = \"17\"\n"));
  const std::string bare = RunScenario("Annotated", {"FLAGS=8"}).errors;
  EXPECT_THAT(RunUnspool({"symbolize", "-"}, {.input = bare}).output,
              HasSubstr(PlaceOf("WriteToNull")));
}

TEST(Annotations, GoWithTheThreadThatForks) {
  EXPECT_EQ(
      ReportOf("AnnotatedBeforeFork", 0)["/threads/0/annotations/request"],
      "17");
}

TEST(Callback, GetsBothFormsAndCanSpoilNeither) {
  for (const std::string deed :
       {"nothing", "fault", "abort", "exit", "throw", "hang"}) {
    const Outcome outcome = RunScenario("Logged", {"DEED=" + deed});
    EXPECT_EQ(outcome.status, -SIGSEGV) << deed;
    const std::string end = "*** End of report ***\n";
    ASSERT_THAT(outcome.errors, HasSubstr(end));
    EXPECT_THAT(
        outcome.output,
        StartsWith("logger\n" +
                   outcome.errors.substr(0, outcome.errors.find(end)) + end));
    EXPECT_THAT(ReportsIn(outcome.output).at(0).Stack(),
                Contains(EndsWith(PlaceOf("WriteToNull"))));
  }
}

TEST(Fibers, ShowAtTheLinesWhereTheyParked) {
  for (const Report& report :
       {ReportOf("FibersInACrash", -SIGSEGV, {"DEED=nothing"}),
        ReportOf("FibersInACrash", -SIGSEGV, {"DEED=fault"}),
        ReportOf("FibersInADump", 0, {"DEED=nothing"})}) {
    ASSERT_EQ(report.Count("/fibers"), 9) << report;
    EXPECT_EQ(report["/fibers/0/name"], "context");
    EXPECT_THAT(report.StackOf("/fibers/0").at(0),
                EndsWith(PlaceOf("ParkContext")));
    EXPECT_THAT(report.StackOf("/fibers/1"),
                Contains(EndsWith(PlaceOf("ParkBoostFiber"))));
    EXPECT_EQ(report["/fibers/0/is_complete"], "true");
    EXPECT_EQ(report["/fibers/1/is_complete"], "true");
  }
  EXPECT_THAT(RunScenario("FibersInADump", {"DEED=nothing"}).errors,
              AllOf(HasSubstr("Fiber 2 \"\":\n  The same in 7 more"),
                    Not(HasSubstr("Fiber 3"))));
}

}  // namespace
}  // namespace unspool::test
