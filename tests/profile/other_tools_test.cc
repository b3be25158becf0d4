// The profiles of other tools, read as flamegraph.pl and pprof read them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <protozero/pbf_writer.hpp>
#include <sstream>

#include "profile/format/files.h"
#include "profile/format/folded.h"
#include "profile/format/gzip.h"
#include "profile/format/listings.h"
#include "profile/format/pprof.h"
#include "profile/format/pprof_fields.h"
#include "tests/profile/recording.h"

namespace unspool::test {
namespace {

namespace field = profile::pprof::profile;
using profile::Profile;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

Profile Parsed(const std::string& bytes) {
  const auto parsed = profile::Parse(bytes);
  EXPECT_TRUE(parsed.ok()) << parsed.status();
  return parsed.value_or(Profile());
}

std::string Listing(const std::string& bytes) {
  return profile::ListTopFunctions(Parsed(bytes), 100);
}

std::string Refusal(const std::string& bytes) {
  return std::string(profile::Parse(bytes).status().message());
}

std::string ThroughPprof(const std::string& bytes) {
  return profile::WritePprof(Parsed(bytes));
}

std::string AsFolded(const std::string& bytes) {
  return profile::WriteFolded(Parsed(bytes));
}

TEST(Folded, FractionsAddUpExactly) {
  EXPECT_EQ(Listing("main;a 1.5\nmain;b 0.25\nmain;a 0.75\n"),
            "2.5 samples\n\n"
            "  self   total  function\n"
            " 90.0%   90.0%  a\n"
            " 10.0%   10.0%  b\n"
            "  0.0%  100.0%  main\n");
  EXPECT_EQ(AsFolded("a 0.1\na 0.2\nb 3.\nc 2.000\n"), "a 0.3\nb 3\nc 2\n");
  EXPECT_EQ(AsFolded("a 0.30000000000000004\nb 0.0000000016\n"),
            "a 0.3\nb 0.000000002\n");
  // Large counts leave room for fewer decimals.
  EXPECT_EQ(AsFolded("a 12345678901234.123456\n"), "a 12345678901234.123\n");
}

TEST(Folded, SamplesWithNoFramesCountOnlyInTheTotal) {
  EXPECT_EQ(Listing("main 3\n 5\n"),
            "8 samples\nNote: 62.5% of the total has no stack.\n\n"
            "  self   total  function\n"
            " 37.5%   37.5%  main\n");
}

TEST(Folded, ThatIsDifferentialShowsItsSecondCounts) {
  EXPECT_THAT(Listing("main;a 10 20\nmain;b 30 5\n"),
              AllOf(StartsWith("25 samples\nNote: Each stack has two counts."),
                    HasSubstr(" 80.0%   80.0%  a\n 20.0%   20.0%  b\n")));
  EXPECT_THAT(Listing("main;worker 1 6\nmain 2\n"),
              HasSubstr(" 75.0%   75.0%  worker 1\n"));
}

TEST(Folded, LosesNoCountInConversion) {
  for (const char* text :
       {"a 1.5\nb 0.000001\n", " 5\na 3\n", " 1 2\na 10 0\na;b 0 2.5\n",
        "a 9223372036854775807\n"}) {
    EXPECT_EQ(AsFolded(text), text);
    EXPECT_EQ(AsFolded(ThroughPprof(text)), text);
  }
}

TEST(Folded, WithABadCountIsRefused) {
  for (const std::string line :
       {"a -1", "a 1,5", "a 1e3", "a .5", "a 1.2.3", "a", "5"})
    EXPECT_THAT(Refusal("main 1\n" + line),
                StartsWith("line 2 does not end in"))
        << line;
  for (const char* text :
       {"a 9223372036854775807\nb 1\n", "a 99999999999999999999999\n",
        "a 9223372036854775808 1\n"})
    EXPECT_EQ(Refusal(text), "its counts add up to 2^63 or more") << text;
}

// Spells out a pprof file without our writer.
class PprofFile {
 public:
  using Numbers = std::vector<int64_t>;

  // It has the functions and the locations 10, for main, and 20, for leaf.
  PprofFile(std::initializer_list<profile::ValueType> types) {
    for (const auto& [name, unit] : types)
      Add(field::kSampleType, {Text(name), Text(unit)});
    Add(field::kFunction, {10, Text("main")})
        .Add(field::kFunction, {20, Text("leaf")});
    for (const int64_t id : {10, 20}) Add(field::kLocation, {id}, {{id, 7}});
  }

  int64_t Text(const std::string& text) {
    strings_.push_back(text);
    return static_cast<int64_t>(strings_.size()) - 1;
  }

  PprofFile& Set(uint32_t number, int64_t value) {
    protozero::pbf_writer(bytes_).add_int64(number, value);
    return *this;
  }

  // `numbers` are its fields from 1 on. `lines` are those of a location.
  PprofFile& Add(uint32_t number, const Numbers& numbers,
                 const std::vector<Numbers>& lines = {}) {
    protozero::pbf_writer(bytes_).add_message(
        number, Encode(numbers) + Nest(profile::pprof::location::kLine, lines));
    return *this;
  }

  PprofFile& Sample(const Numbers& locations, const Numbers& values,
                    const std::vector<Numbers>& labels = {}) {
    std::string sample = Nest(profile::pprof::sample::kLabel, labels);
    protozero::pbf_writer out(sample);
    for (const int64_t id : locations)
      out.add_int64(profile::pprof::sample::kLocation, id);
    for (const int64_t value : values)
      out.add_int64(profile::pprof::sample::kValue, value);
    protozero::pbf_writer(bytes_).add_message(field::kSample, sample);
    return *this;
  }

  std::string Bytes() const {
    std::string bytes = bytes_;
    for (const std::string& text : strings_)
      protozero::pbf_writer(bytes).add_string(field::kString, text);
    return bytes;
  }

 private:
  static std::string Encode(const Numbers& numbers) {
    std::string bytes;
    for (uint32_t i = 0; i < numbers.size(); ++i)
      protozero::pbf_writer(bytes).add_int64(i + 1, numbers[i]);
    return bytes;
  }

  static std::string Nest(uint32_t number,
                          const std::vector<Numbers>& messages) {
    std::string bytes;
    for (const Numbers& message : messages)
      protozero::pbf_writer(bytes).add_message(number, Encode(message));
    return bytes;
  }

  std::string bytes_;
  std::vector<std::string> strings_ = {""};
};

PprofFile Counting() { return PprofFile({{"events", "count"}}); }

TEST(Pprof, ShowsEachUnitForWhatItIs) {
  const std::pair<const char*, const char*> kHeadings[] = {
      {"ns", "1.5 us of x time"},
      {"microseconds", "1.5 ms of x time"},
      {"us", "1.5 ms of x time"},
      {"μs", "1.5 ms of x time"},
      {"Milliseconds", "1.54 s of x time"},
      {"ms", "1.54 s of x time"},
      {"s", "1536.00 s of x time"},
      {"secs", "1536.00 s of x time"},
      {"hours", "5529600.00 s of x time"},
      {"bytes", "1.50 KiB of x"},
      {"kB", "1.50 MiB of x"},
      {"megabytes", "1.50 GiB of x"},
      {"GB", "1.50 TiB of x"},
      {"count", "1536 x"},
      {"", "1536 x"},
      {"joules", "1536 joules of x"}};
  for (const auto& [unit, heading] : kHeadings) {
    EXPECT_THAT(Listing(PprofFile({{"x", unit}}).Sample({10}, {1536}).Bytes()),
                StartsWith(heading + std::string("\n")));
  }
}

TEST(Pprof, ShowsTheDefaultTypeOrElseTheLast) {
  for (const auto& [name, heading] : {std::pair("a-1", "1 a-1 in 2 samples\n"),
                                      {"samples", "2 samples\n"},
                                      {"b", "3 b in 2 samples\n"},
                                      {"missing", "5 a_1 in 2 samples\n"},
                                      {"", "5 a_1 in 2 samples\n"}}) {
    PprofFile file(
        {{"a-1", ""}, {"samples", ""}, {"b", ""}, {"b", ""}, {"a_1", ""}});
    file.Sample({10}, {1, 2, 3, 4, 5})
        .Set(field::kDefaultSampleType, file.Text(name));
    EXPECT_THAT(Listing(file.Bytes()), StartsWith(heading));
    EXPECT_THAT(Listing(ThroughPprof(file.Bytes())), StartsWith(heading));
  }
}

TEST(Pprof, IsFoldedByItsPeriodOnlyIfThatIsATime) {
  for (const auto& [unit, folded] : {std::pair("us", "main 3000\n"),
                                     {"ms", "main 3\n"},
                                     {"count", "main 6000\n"}}) {
    PprofFile file({{"delay", "us"}});
    file.Sample({10}, {6000})
        .Set(field::kPeriod, 2)
        .Add(field::kPeriodType, {file.Text("x"), file.Text(unit)});
    EXPECT_EQ(AsFolded(file.Bytes()), folded);
  }
}

TEST(Pprof, MayLackFilesMappingsFunctionsLinesAndStacks) {
  PprofFile file = Counting();
  file.Add(field::kMapping, {5, 0x1000, 0x2000})
      .Add(field::kLocation, {1, 5, 0x1100})
      .Add(field::kLocation, {2, 99, 0x3000})
      .Add(field::kLocation, {3, 0, 0x4000}, {{0, 1}, {20, -1}})
      .Sample({1}, {1})
      .Sample({2}, {2})
      .Sample({3}, {4})
      .Sample({}, {8})
      .Set(field::kComment, file.Text("#hidden"))
      .Set(field::kComment, file.Text("Shown."));
  EXPECT_EQ(AsFolded(file.Bytes()), " 8\n[unknown] 3\nleaf;[unknown] 4\n");
  EXPECT_THAT(profile::ListHotInstructions(Parsed(file.Bytes())),
              AllOf(StartsWith("15 events\nNote: Shown.\nNote: 53.3% of"),
                    HasSubstr("inlined into leaf\n"), Not(HasSubstr("main"))));
}

TEST(Pprof, WithNegativeValuesIsListedAsChanges) {
  const std::string bytes = Counting()
                                .Add(field::kLocation, {1, 0, 0x1000})
                                .Sample({20, 10}, {-6})
                                .Sample({10}, {2})
                                .Bytes();
  EXPECT_THAT(Listing(bytes),
              AllOf(StartsWith("8 events\nNote: This is a difference"),
                    EndsWith("-75.0%  -75.0%  leaf\n 25.0%  -50.0%  main\n")));
  EXPECT_EQ(Listing(ThroughPprof(bytes)), Listing(bytes));
  const std::string folder = MakeFolder();
  for (const std::string& flag :
       {"-o" + folder + "/a.folded", "-o" + folder + "/a.html",
        std::string("--hot")}) {
    const Outcome outcome = RunUnspool({"report", "-", flag}, {.input = bytes});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.errors, HasSubstr("has negative values"));
  }
}

TEST(Pprof, MayBeInSeveralGzipMembers) {
  const std::string bytes = Counting().Sample({10}, {1}).Bytes();
  EXPECT_EQ(AsFolded(profile::Gzip(bytes.substr(0, 9)) +
                     profile::Gzip(bytes.substr(9))),
            "main 1\n");
}

TEST(Pprof, ThatContradictsItselfIsRefused) {
  const std::string whole = profile::Gzip(Counting().Sample({10}, {1}).Bytes());
  EXPECT_THAT(Refusal(whole + whole),
              HasSubstr("two functions have the ID 10"));
  EXPECT_THAT(Refusal(whole + "junk"), HasSubstr("damaged"));
  EXPECT_EQ(Refusal(Counting().Add(field::kMapping, {0, 1}).Bytes()),
            "a mapping has no ID");
  EXPECT_EQ(Refusal(Counting().Sample({30}, {1}).Bytes()),
            "there is no location 30");
  EXPECT_EQ(Refusal(Counting().Sample({10}, {1, 2}).Bytes()),
            "a sample has too many or too few values");
  EXPECT_EQ(
      Refusal(Counting().Sample({10}, {INT64_MAX}).Sample({20}, {-1}).Bytes()),
      "its values add up to 2^63 or more");
}

// The tools of others see no sanitizer.
#ifndef __SANITIZE_ADDRESS__

// Converts NAME.pb.gz, and expects pprof to print the same for both files.
void ExpectPprofSeesNoChange(const std::string& folder,
                             const std::string& name) {
  const std::string path = folder + "/" + name + ".pb.gz";
  ASSERT_EQ(RunUnspool({"report", path, "-o", folder + "/ours.pb.gz"}).status,
            0);
  const auto seen = [&](const std::string& file) {
    WriteFile(folder + "/raw", GoPprof(folder, "-symbolize=none -raw " + file));
    // We add comments, work out a mapping's flags anew, and drop a system name
    // that is not mangled.
    return Shell(folder,
                 R"(sed -E '/#unspool/d; s/\[(FN|FL|LN|IN)\]|\(\)$//g' raw)");
  };
  EXPECT_EQ(seen("ours.pb.gz"), seen(path)) << name;
}

TEST(Pprof, KeepsLabelsAndFramesToDropInConversion) {
  PprofFile file = Counting();
  file.Sample({20, 10}, {1},
              {{file.Text("route"), file.Text("/a")},
               {file.Text("route"), file.Text("/b")},
               {file.Text("size"), 0, -5, file.Text("bytes")},
               {file.Text("thread_id"), file.Text("seven")},
               {file.Text("thread_id"), 0, 1LL << 40},
               {file.Text("thread_name"), file.Text("pool")}})
      .Set(field::kDropFrames, file.Text("le.*|main"))
      .Set(field::kKeepFrames, file.Text("main"))
      .Add(field::kPeriodType, {file.Text("ticks"), file.Text("count")});
  const std::string folder = MakeFolder();
  WriteFile(folder + "/a.pb.gz", file.Bytes());
  ExpectPprofSeesNoChange(folder, "a");
  EXPECT_THAT(Listing(file.Bytes()), HasSubstr("frames to be dropped"));
}

// Expects the total, and the share of each function, that pprof -top gives.
void ExpectPprofsFigures(const std::string& folder, const std::string& name) {
  const std::string path = folder + "/" + name + ".pb.gz";
  const Profile read = Parsed(ReadFile(path));
  const std::string ours = profile::ListTopFunctions(read, 1000);
  const std::string top = GoPprof(
      folder,
      "-symbolize=none -top -nodefraction=0 -unit=" + read.unit + " " + path);
  EXPECT_THAT(top, HasSubstr("Type: " + read.event + "\n"));
  std::istringstream lines(top.substr(top.find("% of ") + 5));
  uint64_t total = 0;
  lines >> total;
  EXPECT_THAT(ours, HasSubstr(read.AmountOfEvent(total))) << top;
  const auto share = [&](const std::string& amount) {
    const int64_t value = std::stoll(amount);
    const std::string text =
        (value < 0 ? "-" : "") + profile::Percent(std::abs(value), total);
    return std::string(6 - std::min<size_t>(text.size(), 6), ' ') + text;
  };
  lines.str(top.substr(top.find("cum%\n") + 5));
  int compared = 0;
  for (std::string self, all, function, unused;
       lines >> self >> unused >> unused >> all >> unused >> function &&
       std::getline(lines, unused);
       ++compared)
    EXPECT_THAT(ours, HasSubstr(share(self) + "  " + share(all) + "  " +
                                function + "\n"))
        << name;
  EXPECT_GT(compared, 1) << top;
}

TEST(Pprof, FromGoGivesPprofsFiguresAndLosesNothingInConversion) {
  const std::string folder = MakeFolder();
  Shell(folder, "HOME=$PWD GOTOOLCHAIN=local CGO_ENABLED=0 go run " +
                    AbsolutePath("tests/profile/heap_and_locks.go"));
  for (const std::string base : {"base", "diff_base"}) {
    GoPprof(folder, "-symbolize=none -proto -output " + base + ".pb.gz -" +
                        base + " before.pb.gz heap.pb.gz");
    EXPECT_TRUE(
        Recorded(folder + "/" + base + ".pb.gz").profile.HasNegativeWeights());
  }
  for (const char* name :
       {"heap", "allocs", "block", "mutex", "base", "diff_base"}) {
    ExpectPprofsFigures(folder, name);
    ExpectPprofSeesNoChange(folder, name);
  }
}

#endif

}  // namespace
}  // namespace unspool::test
