// Each format, opened by what its users open it with.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "profile/format/call_tree.h"
#include "profile/format/files.h"
#include "profile/format/flame_graph.h"
#include "profile/format/folded.h"
#include "profile/format/gzip.h"
#include "profile/format/listings.h"
#include "profile/format/pprof.h"
#include "profile/format/pprof_fields.h"
#include "profile/format/pprof_message.h"
#include "tests/profile/recording.h"

namespace unspool::test {
namespace {

using profile::Profile;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr char kOddName[] =
    "</script><img src=x onerror=document.write(1)><!-- @DATA@";

//   main 100 ms > Run 60 > (inlined) a;b 60
//               > the odd name, which is JIT code, 40
//   cut off > x\n\xff 25
Profile Example() {
  Profile example = {.program = "/bin/</title>app",
                     .event = "cpu",
                     .unit = "nanoseconds",
                     .period = 1000000};
  example.mappings = {{"/lib/libx.so", "ab01", 0x7000, 0x8000, 0x1000},
                      {"[jit]"},
                      {example.program, "cd02", 0x1000, 0x2000, 0}};
  example.locations = {
      {0x1010, 2, {{"main", "main.cc", 7, 3}}},
      {0x7020,
       0,
       {{"a;b", "row.h", 12}, {"_Z3Runv", "run.cc", 30}},
       "\x48\x8b\x07",
       {8, 64, {{8, 50000000}, {64, 10000000}}}},
      {0x9000, 1, {{.function = kOddName, .bytecode_index = 17}}, "\xc3"},
      {0x1020, 2, {{"x\n\xff_[j]"}}},
      {.places = {{"[cut off: no unwind rule]"}}}};
  example.threads = {{}, {41, "main"}, {42, "pool"}};
  example.samples = {{{1, 0}, 1, 60, 60000000},
                     {{2, 0}, 2, 4, 40000000},
                     {{3, 4}, 2, 25, 25000000}};
  return example;
}

TEST(Folded, HasTheRootFirstAndNamesAsText) {
  const std::string text = profile::WriteFolded(Example());
  EXPECT_EQ(text,
            std::string("[cut off: no unwind rule];x\\x0a\\xff\\x5f[j] 25\n"
                        "main;</script><img src=x "
                        "onerror=document.write(1)><!-- @DATA@_[j] 40\n"
                        "main;Run();a\\x3bb 60\n"));
  EXPECT_EQ(profile::WriteFolded(*profile::Parse(text)), text);
  EXPECT_EQ(profile::WriteFolded(*profile::Parse(
                "\xef\xbb\xbf# title\r\n\r\na;b c  2 \ra;b c\t3")),
            "a;b c 5\n");
}

TEST(Folded, KeepsANumberAtTheEndOfAStackFromPassingForACount) {
  Profile numbered;
  numbered.locations = {{.places = {{"pool 1"}}}, {.places = {{"job 2.5"}}}};
  numbered.samples = {{{1, 0}, 0, 3, 3}};
  const std::string text = profile::WriteFolded(numbered);
  EXPECT_EQ(text, "pool 1;job\\x202.5 3\n");
  EXPECT_EQ(profile::Parse(text)->locations[1].places[0].function, "job 2.5");
}

TEST(Pprof, ReadsBackAsItWasWritten) {
  const auto read = profile::ReadPprof(profile::WritePprof(Example()));
  ASSERT_TRUE(read.ok()) << read.status();
  EXPECT_EQ(read->program, Example().program);
  EXPECT_EQ(read->mappings[0].build_id, "cd02");
  for (const size_t i : {0, 1, 2, 4})
    EXPECT_EQ(read->locations[i].places, Example().locations[i].places) << i;
  EXPECT_EQ(read->locations[3].places[0].function, "x\n\\xff_[j]");
  EXPECT_EQ(read->threads[read->samples[1].thread].name, "pool");
  EXPECT_EQ(profile::ListHotInstructions(*read),
            profile::ListHotInstructions(Example()));
}

// Parca checks the IDs and the labels, and Pyroscope the types.
TEST(Pprof, KeepsTheRulesOfParcaAndPyroscope) {
  namespace pprof = profile::pprof;
  Profile faults = Example();
  faults.event = "page-faults";
  faults.unit = "count";
  const std::string bytes = *profile::Gunzip(profile::WritePprof(faults));
  const pprof::Message root(bytes);
  const auto& strings = root.Parts(pprof::profile::kString);
  EXPECT_EQ(strings[0], "");
  for (const auto& [field, count] : {std::pair(pprof::profile::kMapping, 3),
                                     {pprof::profile::kLocation, 5},
                                     {pprof::profile::kFunction, 6}}) {
    int id = 0;
    for (const auto part : root.Parts(field))
      EXPECT_EQ(pprof::Message(part).Number(1), ++id) << field;
    EXPECT_EQ(id, count) << field;
  }
  for (const uint32_t field :
       {pprof::profile::kSampleType, pprof::profile::kPeriodType}) {
    const pprof::Message type(root.Parts(field).back());
    EXPECT_EQ(strings.at(type.Number(pprof::value_type::kType)), "page_faults");
  }

  const auto read = profile::ReadPprof(bytes);
  EXPECT_EQ(read->event, "page-faults");
  EXPECT_THAT(read->notes, testing::IsEmpty());
  for (size_t i = 0; i < 4; ++i) {
    EXPECT_EQ(read->mappings[*read->locations[i].mapping].path,
              faults.mappings[*faults.locations[i].mapping].path);
  }
}

TEST(Pprof, ThatIsDamagedIsRefusedOrHarmless) {
  const std::string whole = *profile::Gunzip(profile::WritePprof(Example()));
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = whole;
    for (int i = 0; i <= round % 3; ++i)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    const auto read = profile::ReadPprof(bytes);
    refused += !read.ok();
    if (!read.ok() || read->HasNegativeWeights()) continue;
    ASSERT_THAT(profile::ListTopFunctions(*read, 9) +
                    profile::ListHotInstructions(*read) +
                    profile::WriteFolded(*read),
                Not(HasSubstr("\x1b")));
  }
  EXPECT_GT(refused, 200);
  std::string later = whole;
  later[later.find(profile::pprof::kVersionComment) +
        std::strlen(profile::pprof::kVersionComment)] = '2';
  EXPECT_THAT(profile::ReadPprof(later).status().ToString(),
              HasSubstr("later format"));
}

TEST(Pprof, ThatWouldExpandQuadraticallyIsRefused) {
  profile::Profile deep;
  deep.locations = {
      {.address = 1, .places = symbolize::Places(1000, {"f", "f.cc", 1})}};
  deep.samples = {{std::vector<uint32_t>(1000), 0, 1, 1}};
  EXPECT_THAT(profile::ReadPprof(*profile::Gunzip(profile::WritePprof(deep)))
                  .status()
                  .ToString(),
              HasSubstr("more than 32 frames for each of its bytes"));
}

TEST(Listings, ShowFunctionsAndInstructions) {
  EXPECT_THAT(
      profile::ListTopFunctions(Example(), 5),
      AllOf(HasSubstr("125.0 ms of cpu time in 89 samples"),
            HasSubstr(" 48.0%   48.0%  a;b\n"), HasSubstr("@DATA@ [JIT]\n"),
            HasSubstr("  0.0%   80.0%  main\n"), HasSubstr("x\\x0a\\xff")));
  EXPECT_THAT(
      profile::ListHotInstructions(Example()),
      testing::EndsWith(" 48.0%   48.0%  0x7020  mov rax, [rdi]\n"
                        "                in a;b at row.h:12\n"
                        "                inlined into Run() at run.cc:30\n"
                        "                touches 0x8 to 0x40, such as 0x8 "
                        "(83.3%) 0x40 (16.7%)\n"
                        " 32.0%   80.0%  0x9000  ret\n"
                        "                in " +
                        std::string(kOddName) + " at bytecode 17\n"));
}

TEST(Report, ConvertsAndRefusesWithTheCause) {
  const std::string folder = MakeFolder();
  const std::string bytes = profile::WritePprof(Example());
  ASSERT_EQ(
      RunUnspool({"report", "-", "-o", folder + "/a.folded"}, {.input = bytes})
          .status,
      0);
  ASSERT_EQ(
      RunUnspool({"report", folder + "/a.folded", "-o", folder + "/b.pb.gz"})
          .status,
      0);
  EXPECT_EQ(Recorded(folder + "/b.pb.gz").ShareOf("Run();a;b"), 48);
  const auto expect = [](const std::string& input, const char* message,
                         const char* flag = "-n9") {
    const Outcome outcome = RunUnspool({"report", flag, "-"}, {.input = input});
    EXPECT_EQ(outcome.status, 1) << message;
    EXPECT_THAT(outcome.errors, HasSubstr(message));
  };
  expect(bytes.substr(0, bytes.size() / 2), "cut short");
  expect(profile::Gzip("a;b 1\n"), "not a pprof profile");
  expect("a;b 1\na;b many\n", "line 2 does not end in");
  expect(profile::WriteFlameGraph(Example()), "cannot be read back");
  expect("", "has no samples");
  expect("a;b 1\n", "has no addresses", "--hot");
}

// The tools of others see no sanitizer.
#ifndef __SANITIZE_ADDRESS__

TEST(Pprof, OpensInGoToolPprof) {
  const std::string folder = MakeFolder();
  ASSERT_TRUE(profile::Save(Example(), folder + "/a.pb.gz").ok());
  EXPECT_THAT(
      GoPprof(folder, "-raw a.pb.gz"),
      AllOf(
          HasSubstr("samples/count cpu/nanoseconds"),
          HasSubstr("thread_name:[pool]"), HasSubstr("thread_id:[42]"),
          HasSubstr("0x7000/0x8000/0x1000 /lib/libx.so ab01 [FN][FL][LN][IN]"),
          ContainsRegex("a;b row.h:12[^\n]*\n +Run\\(\\) run.cc:30")));
  EXPECT_THAT(
      GoPprof(folder, "-top a.pb.gz"),
      AllOf(ContainsRegex("60ms 48.00% +a;b \\(inline\\)"), HasSubstr(kOddName),
            HasSubstr("Build ID: cd02"), Not(HasSubstr("#unspool"))));
  GoPprof(folder, "-proto -output twice.pb.gz a.pb.gz a.pb.gz");
  EXPECT_EQ(Recorded(folder + "/twice.pb.gz").WeightOf("a;b"), 120e6);
}

// That works only if addresses, mappings and build IDs are all right.
TEST(Pprof, OfARealProgramCanBeNamedAgainByPprofItself) {
  const Recording recording = Record({"-F", "999", kPrograms, "AfterExec"});
  EXPECT_THAT(GoPprof(MakeFolder(),
                      "-symbolize=force:local -top -cum " + recording.path),
              ContainsRegex("(9[0-9.]+|100)% +After\n"));
}

constexpr char kDriver[] = R"(<script>
const lines = [];
const box = (start) => [...document.querySelectorAll(".frame")].find((frame) => frame.textContent.startsWith(start));
const width = (start) => box(start) ? Math.round(100 * box(start).offsetWidth / box("all").offsetWidth) : "hidden";
const colour = (start) => getComputedStyle(box(start)).background;
lines.push(`widths ${width("main")} ${width("a;b")} ${width("</scr")} ${width("[cut")}`);
lines.push(`colours ${new Set(["main", "</scr", "[cut"].map(colour)).size} ${box("</scr").className}, ${box("[cut").className}`);
lines.push(`images ${document.images.length}, name ${box("</scr").textContent.length}, title ${document.title}`);
box("a;b").dispatchEvent(new MouseEvent("mousemove", {bubbles: true}));
lines.push(`tooltip ${document.getElementById("tooltip").innerText.replaceAll("\n", "|")}`);
const field = document.getElementById("search");
field.value = "RUN(";
field.dispatchEvent(new Event("input"));
lines.push(`search ${document.getElementById("matched").textContent} ${document.querySelectorAll(".match").length}`);
box("Run").click();
lines.push(`zoomed ${width("a;b")} ${width("</scr")}`);
document.getElementById("reset").click();
lines.push(`reset ${width("a;b")}`);
document.documentElement.textContent = lines.join("\n");
</script>)";

// The page once `script` has run at its end.
std::string InChromium(const Profile& shown, const std::string& script) {
  const std::string folder = MakeFolder();
  WriteFile(folder + "/a.html", profile::WriteFlameGraph(shown) + script);
  return Shell(folder,
               "HOME=$PWD TMPDIR=/tmp timeout 100 chromium --headless "
               "--no-sandbox --disable-gpu --disable-background-networking "
               "--host-resolver-rules='MAP * ~NOTFOUND' --window-size=1200,600 "
               "--dump-dom file://$PWD/a.html");
}

TEST(FlameGraph, ShowsOtherUnitsAndSamplesWithNoStack) {
  Profile heap = *profile::Parse("main 1536\n 512\n");
  heap.event = "space";
  heap.unit = "kilobytes";
  EXPECT_THAT(InChromium(heap, R"(<script>
const lines = [byId("summary").textContent, `${percent(root.children[0].total)} ${amount(1536)}`];
Object.assign(data, {quantity: 1, unitSize: 1000});
lines.push(amount(19), amount(1900));
Object.assign(data, {quantity: 0, unitSize: 0.001, event: "samples"});
lines.push(amount(1100));
document.documentElement.textContent = lines.join("|");
</script>)"),
              HasSubstr("2.00 MiB of space, 2048 samples. Click a frame to "
                        "zoom.|75.0% 1.50 MiB|19.0 us|1.9 ms|1.1 samples"));
}

constexpr char kControls[] = R"(<script>
const lines = [];
const choose = (id, value) => { byId(id).value = value; byId(id).dispatchEvent(new Event(id == "search" ? "input" : "change")); };
const boxes = (depth) => [...frameOf].filter(([, frame]) => frame.depth == depth)
    .map(([box, frame]) => `${frame.name} ${percent(frame.total)} ${box.classList[1]}`).sort().join(", ");
const rows = () => [...byId("rows").rows].map((row) => [...row.cells].map((cell) => cell.textContent).join(" ")).join(", ");
)";

TEST(FlameGraph, InvertsListsAndFiltersInChromium) {
  Profile shown = *profile::Parse(
      "main;parse;alloc 30 10\nmain;run;alloc 20 60\nmain;run;run 30 "
      "30\nmain;gone 5 0\n");
  shown.threads = {{7, "first"}, {8, "second"}};
  shown.samples[1].thread = 1;
  EXPECT_THAT(
      InChromium(shown, kControls + std::string(R"js(
lines.push(boxes(2));
choose("view", "inverted");
lines.push(boxes(1), boxes(2));
choose("search", "^(par|al)");
lines.push(byId("matched").textContent);
choose("view", "table");
lines.push(rows());
choose("search", "");
byId("total").click();
lines.push(rows());
lines.push([...byId("thread").options].map((option) => option.text).join(", "));
choose("thread", "1");
choose("view", "flames");
lines.push(boxes(2));
document.documentElement.textContent = lines.join("\n");
</script>)js")),
      HasSubstr("parse 10.0% less, run 90.0% more\n"
                "alloc 70.0% more, run 30.0% root\n"
                "parse 10.0% less, run 30.0% root, run 60.0% more\n"
                "70.0% match\n"
                "70.0% 70.0% +20 samples alloc, 0.0% 10.0% -20 samples parse\n"
                "0.0% 100.0% +15 samples main, 30.0% 90.0% +40 samples run, "
                "70.0% 70.0% +20 samples alloc, 0.0% 10.0% -20 samples parse, "
                "0.0% 0.0% -5 samples gone\n"
                "All threads, first (7): 56.8%, second (8): 43.2%\n"
                "run 100.0% more"));
}

TEST(FlameGraph, DrawsZoomsAndSearchesInChromium) {
  EXPECT_THAT(profile::WriteFlameGraph(Example()),
              Not(ContainsRegex("https?:")));
  EXPECT_THAT(InChromium(Example(), kDriver),
              HasSubstr("widths 80 48 32 20\n"
                        "colours 3 frame generated, frame cut-off\n"
                        "images 0, name " +
                        std::to_string(sizeof kOddName - 1) +
                        ", title title&gt;app: flame graph\n"
                        "tooltip a;b|total 48.0% (60.0 ms)|self 48.0% (60.0 "
                        "ms)|48.0% at row.h:12\n"
                        "search 48.0% match 1\n"
                        "zoomed 100 hidden\n"
                        "reset 48"));
}

#endif

}  // namespace
}  // namespace unspool::test
