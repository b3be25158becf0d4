// The lists, filters and sums of unspool report.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/profile/recording.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class Listing : public testing::Test {
 protected:
  void SetUp() override {
    WriteFile(folder_ + "/a.folded",
              "main;parse;alloc 30\nmain;parse;parse;parse 10\nmain;run;alloc "
              "20\nmain;run;realloc 40\n");
    WriteFile(folder_ + "/b.folded",
              "main;parse;alloc 80\nmain;run;realloc 10\nmain;exit 10\n");
  }

  std::string Run(const std::string& arguments) const {
    return Shell(folder_, UnspoolPath() + " report " + arguments +
                              " 2>&1 || echo status $?");
  }

  std::string folder_ = MakeFolder();
};

TEST_F(Listing, ListsCallersAndCallees) {
  EXPECT_THAT(Run("a.folded --function parse"),
              EndsWith("parse: 40.0% in total, 10.0% itself\n"
                       "  called by  40.0%  main\n"
                       "             10.0%  parse\n"
                       "  calls      30.0%  alloc\n"
                       "             10.0%  parse\n"));
  EXPECT_THAT(Run("a.folded --function alloc"), Not(HasSubstr("realloc")));
  EXPECT_THAT(
      Run("a.folded --function llo"),
      AllOf(HasSubstr("\nalloc: 50.0%"), HasSubstr("\nrealloc: 40.0%")));
  EXPECT_THAT(Run("a.folded --function free"),
              EndsWith("no function with 'free' in its name\nstatus 1\n"));
}

TEST_F(Listing, SortsByTotal) {
  EXPECT_THAT(Run("a.folded --sort total -n 2"),
              EndsWith("  0.0%  100.0%  main\n  0.0%   60.0%  run\n"));
  EXPECT_THAT(Run("a.folded --sort name"), EndsWith("status 2\n"));
}

TEST_F(Listing, AddsFilesUp) {
  Run("a.folded -o a.pb.gz");
  EXPECT_EQ(Run("a.pb.gz b.folded -o sum.folded"), "");
  EXPECT_EQ(ReadFile(folder_ + "/sum.folded"),
            "main;exit 10\nmain;parse;alloc 110\nmain;parse;parse;parse "
            "10\nmain;run;alloc 20\nmain;run;realloc 50\n");
}

TEST_F(Listing, ComparesAMergedProfileWithAPlainOne) {
  const std::string work =
      " -F 2000 -- awk 'BEGIN { while (++i < 3e6); }' 2>/dev/null";
  Shell(folder_, UnspoolPath() + " record -o plain.pb.gz" + work + "; " +
                     UnspoolPath() + " record --merge -o merged.pb.gz" + work);
  Run("merged.pb.gz --base plain.pb.gz -o change.folded");
  EXPECT_EQ(Shell(folder_, "cut -d ';' -f 1 change.folded | sort -u | wc -l"),
            "1\n");
  const std::string id = Shell(
      folder_, UnspoolPath() +
                   " report plain.pb.gz --thread none 2>&1 | tr -dc 0-9; true");
  EXPECT_THAT(Run("merged.pb.gz --base plain.pb.gz --thread " + id),
              HasSubstr("only one side"));
}

TEST_F(Listing, ShowsADifferenceAsPprofDoes) {
  EXPECT_THAT(Run("b.folded --base a.folded -n 3"),
              EndsWith(" 30.0%   30.0%  alloc\n-30.0%  -30.0%  realloc\n-10.0% "
                       "  40.0%  parse\n"));
  Run("b.folded --base a.folded -o change.pb.gz");
  EXPECT_THAT(GoPprof(folder_, "-top change.pb.gz"),
              ContainsRegex("-30 +30.00% +realloc"));
  Run("change.pb.gz -o change.folded");
  EXPECT_THAT(
      ReadFile(folder_ + "/change.folded"),
      AllOf(HasSubstr("main;exit 0 10\n"), HasSubstr("main;run;alloc 20 0\n"),
            HasSubstr("main;parse;alloc 30 80\n")));
}

TEST_F(Listing, TakesLinesAndThreadsOfARealProfile) {
  const Recording recording = Record({"-F", "999", kPrograms, "Threads"});
  const auto heaviest =
      std::ranges::max(recording.profile.samples, {}, &profile::Sample::weight);
  const profile::Thread& thread = recording.profile.threads[heaviest.thread];
  Run(recording.path + " --thread " + std::to_string(thread.id) +
      " -o one.pb.gz");
  const Recorded one(folder_ + "/one.pb.gz");
  EXPECT_LT(one.profile.TotalWeight(), recording.profile.TotalWeight());
  for (const profile::Sample& sample : one.profile.samples)
    EXPECT_EQ(one.profile.threads[sample.thread].id, thread.id);
  EXPECT_THAT(Run(recording.path + " --thread nobody"),
              AllOf(HasSubstr("there is no thread 'nobody'; there are"),
                    HasSubstr(thread.name)));
  EXPECT_THAT(Run(recording.path + " --lines -n 1"),
              ContainsRegex("Spin\\(long\\) at .*spin.h:[0-9]+\n$"));
  EXPECT_THAT(Run("a.folded --lines"), HasSubstr("has no source lines"));
  EXPECT_THAT(Run(recording.path + " a.folded"),
              HasSubstr("cannot add 'a.folded': it has samples (count), and "
                        "those before it have cpu"));
  EXPECT_THAT(Run(recording.path + " --value samples"),
              ContainsRegex(": [0-9]+ samples\n"));
  // Each load has other addresses.
  Run(recording.path + " " + Record({"-F", "999", kPrograms, "Threads"}).path +
      " -o two.pb.gz");
  EXPECT_EQ(
      std::ranges::count(Recorded(folder_ + "/two.pb.gz").profile.mappings,
                         recording.profile.program, &profile::Mapping::path),
      1);
}

}  // namespace
}  // namespace unspool::test
