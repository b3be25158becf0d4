// unspool symbolize, on addresses and on saved reports.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <functional>
#include <random>
#include <sstream>

#include "tests/crash/report.h"
#include "tests/support/library.h"
#include "tests/symbolize/fixture.h"
#include "tests/symbolize/oracle.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

const std::string& Fixture() {
  // DWARF 4, where binutils 2.40 has the right files.
  static const std::string path = BuildFixture("g++ -O0 -gdwarf-4") + "/app";
  return path;
}

std::string ChangeLines(
    const std::string& text,
    const std::function<std::string(const std::string&, int)>& change) {
  std::istringstream lines(text);
  std::string changed;
  int number = 0;
  for (std::string line; std::getline(lines, line);)
    changed += change(line, number++);
  return changed;
}

TEST(Addresses, PrintAsAddr2lineDoes) {
  std::vector<uint64_t> addresses = CallSites(Fixture(), ".text");
  // addr2line gives the members of local classes only their last name.
  std::erase_if(addresses, [](uint64_t address) {
    return RunUnspool({"symbolize", "-fie", Fixture()},
                      {.input = AsInput({address})})
               .output.find("\n_ZZ") != std::string::npos;
  });
  ASSERT_GT(addresses.size(), 30);
  addresses.push_back(0xffffff);
  const std::string input = AsInput(addresses);
  for (const std::string flags :
       {"-s", "-as", "-fs", "-is", "-fC", "-afiCs", "-afiCps", "-ips"}) {
    // It also repeats the innermost discriminator for each inlined call.
    const auto compared = [&](const std::string& output) {
      if (flags.find('i') == std::string::npos) return output;
      return ChangeLines(output, [](const std::string& line, int) {
        return line.substr(0, line.find(" (discriminator")) + "\n";
      });
    };
    const Outcome ours =
        RunUnspool({"symbolize", "-e", Fixture(), flags}, {.input = input});
    EXPECT_EQ(ours.status, 0);
    EXPECT_EQ(compared(ours.output),
              compared(RunCommand({"addr2line", "-e", Fixture(), flags},
                                  {.input = input})
                           .output))
        << flags;
  }
}

TEST(Addresses, ComeAsArgumentsOrInAnyKindOfLine) {
  const std::vector<uint64_t> sites = CallSites(Fixture(), ".text");
  std::string word = AsInput({sites.back()});
  word.pop_back();
  const std::string once =
      RunUnspool({"symbolize", "-fe", Fixture(), word}).output;
  EXPECT_THAT(once, HasSubstr("fixtures/"));
  EXPECT_EQ(RunUnspool({"symbolize", "-fe", Fixture()},
                       {.input = "\xef\xbb\xbf" + word + "\r\n  " +
                                 word.substr(2) + " "})
                .output,
            once + once);

  const Outcome bad =
      RunUnspool({"symbolize", "-fe", Fixture(), "nowhere+1", word});
  EXPECT_EQ(bad.status, 1);
  EXPECT_EQ(bad.output, "??\n??:0\n" + once);
  EXPECT_EQ(bad.errors,
            "unspool: 'nowhere+1' is neither a hexadecimal address nor a "
            "function of the file\n");
}

TEST(Addresses, TakeTheRestOfAddr2linesFlags) {
  const std::string object =
      Fixture().substr(0, Fixture().rfind('/')) + "/first.o";
  const std::vector<std::vector<std::string>> cases = {
      {"-e", Fixture(), "main", "main+4", "main+0x10", " main + 8"},
      {"-e", Fixture(), "-j", ".text", "100", "0x120", "ffffff"},
      {"-e", Fixture(), "--section=.text", "-r", "-R", "--no-recurse-limit",
       "-b", "elf64-x86-64", "120"},
      {"-e", Fixture(), "--demangle=none", "-j.text", "100", "120"},
      {"-e", Fixture(), "--demangle=gnu-v3", "-j.text", "100", "120"},
      {"-e", Fixture(), "--demangle=rust", "-j.text", "100", "120"},
      {"-e", Fixture(), "--demangle", "-j.text", "100", "120"},
      {"-e", object, "-j", ".text.main", "0", "8"}};
  for (std::vector<std::string> words : cases) {
    words.insert(words.begin(), {"symbolize", "-afs"});
    const Outcome ours = RunUnspool(words);
    words[0] = "addr2line";
    EXPECT_THAT(ours.output, HasSubstr(".cc:")) << ours.errors;
    EXPECT_EQ(ours.output, RunCommand(words).output)
        << testing::PrintToString(words);
  }
  EXPECT_THAT(RunUnspool({"symbolize", "-fCe", Fixture(), "Second+1"}).output,
              testing::StartsWith("Second(int)\n"));
  EXPECT_EQ(RunUnspool(
                {"symbolize", "-e", object, "-j", ".text.main", "nowhere", ","})
                .output,
            "??:0\n??:0\n");
  EXPECT_THAT(
      RunUnspool({"symbolize", "-e", Fixture(), "-j", ".txet", "0"}).errors,
      HasSubstr("has no section '.txet'"));
  EXPECT_THAT(
      RunUnspool({"symbolize", "-e", Fixture(), "--demangle=ada", "0"}).errors,
      HasSubstr("no demangling style 'ada'"));
}

TEST(Addresses, AreAnsweredOneByOneThroughAPipe) {
  EXPECT_EQ(Shell(".", "coproc '" + UnspoolPath() + "' symbolize -ae " +
                           Fixture() + R"(
    for address in 1 2; do echo $address >&${COPROC[1]}; read -t 20 a <&${COPROC[0]}; read -t 20 b <&${COPROC[0]}; echo $a $b; done)"),
            "0x0000000000000001 ??:0\n0x0000000000000002 ??:0\n");
}

TEST(Addresses, InADamagedFileNeverTakeTheCommandDown) {
  const std::string input = AsInput(CallSites(Fixture()));
  const size_t count = std::ranges::count(input, '\n');
  std::mt19937 random(1);
  int warnings = 0;
  for (int round = 0; round < 60; ++round) {
    ElfBytes file(Fixture());
    const std::span<char> section =
        file.Section(std::array{".debug_info", ".debug_abbrev", ".debug_line",
                                ".debug_ranges", ".symtab"}[round % 5]);
    for (int i = 0; i <= round; ++i)
      section[random() % section.size()] = static_cast<char>(random());
    const Outcome outcome = RunUnspool(
        {"symbolize", "-e", file.WriteTemporary("damaged")}, {.input = input});
    ASSERT_EQ(outcome.status, 0) << round << outcome.errors;
    ASSERT_EQ(std::ranges::count(outcome.output, '\n'), count) << round;
    warnings += !outcome.errors.empty();
  }
  EXPECT_GT(warnings, 0);
}

#ifndef __SANITIZE_ADDRESS__  // Its library must be the first.
TEST(Addresses, StillGetNamesIfLibdwarfCrashes) {
  const std::string folder = MakeFolder();
  Shell(folder,
        "echo 'void dwarf_srclines_b(void) { *(volatile int*)0 = 0; }' > a.c; "
        "gcc -shared -fPIC a.c -o a.so");
  const Outcome outcome =
      RunUnspool({"symbolize", "-fe", Fixture()},
                 {.input = AsInput(CallSites(Fixture())),
                  .variables = {"LD_PRELOAD=" + folder + "/a.so"}});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.output, HasSubstr("\nEntry\n"));
  EXPECT_THAT(outcome.errors, HasSubstr("crashed or stalled its reader"));
}
#endif

TEST(Input, ThatIsBadGetsItsCause) {
  const std::string folder = MakeFolder();
  Shell(folder, "echo hello > text; head -c 5000 " + Fixture() +
                    " > cut; gzip < text > text.gz; iconv -t utf-16 text > "
                    "wide; mkfifo fifo");
  const auto expect = [](std::vector<std::string> arguments, int status,
                         const char* message) {
    arguments.insert(arguments.begin(), "symbolize");
    const Outcome outcome = RunUnspool(arguments);
    EXPECT_EQ(outcome.status, status) << message;
    EXPECT_THAT(outcome.errors, HasSubstr(message));
    EXPECT_EQ(outcome.output, "");
  };
  expect({}, 2, "give one report");
  expect({"-f", "1"}, 2, "need -e FILE");
  expect({"-d", "/no/such", "x"}, 2, "'/no/such' is not a folder");
  expect({"-e", "/no/such", "1"}, 1, "No such file");
  expect({"-e", folder + "/text", "1"}, 1,
         "not a 64-bit little-endian ELF file");
  expect({"-e", folder + "/cut", "1"}, 1, "cut short");
  expect({"-e", folder + "/fifo", "1"}, 1, "not a regular file");
  expect({"-e", Fixture().substr(0, Fixture().size() - 3) + "first.o", "1"}, 1,
         "no addresses yet");
  expect({folder + "/text"}, 1, "has no unspool crash report");
  expect({folder + "/text.gz"}, 1, "is compressed");
  expect({folder + "/wide"}, 1, "is UTF-16");
  expect({folder}, 1, "Is a directory");
  expect({Fixture()}, 1, "use -e");
}

// A stripped program crashes, and is gone by the time that its report is read.
class SavedReport : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    folder = MakeFolder();
    const std::string program = folder + "/an [odd+0x1] name";
    Shell(folder, "mkdir store empty; cp '" + AbsolutePath(kLinked) +
                      "' full; objcopy --only-keep-debug full store/v1.debug; "
                      "strip full -o '" +
                      program + "'");
    text = RunScenario("NullWrite", {"FLAGS=8"}, program).errors;
    json = RunScenario("NullWrite", {"FLAGS=9"}, program).errors;
    Shell(folder, "rm full an*");
  }

  static Outcome Complete(const std::string& log,
                          const std::string& store = "/store") {
    return RunUnspool({"symbolize", "-d", folder + store, "-"}, {.input = log});
  }

  static inline std::string folder, text, json;
};

TEST_F(SavedReport, InTextGetsTheFramesThatTheHelperWouldHaveGiven) {
  ASSERT_THAT(text, Not(HasSubstr("WriteToNull")));
  const Outcome outcome = Complete(text);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.errors, "");
  const auto frames = [](const std::string& report) {
    return ChangeLines(report, [](const std::string& line, int) {
      return line.starts_with("  #")
                 ? line.substr(25, line.find(" [", 25) - 25) + "\n"
                 : "";
    });
  };
  // With no name for _start, the start-up calls were not folded.
  EXPECT_THAT(frames(outcome.output),
              testing::ContainsRegex("^[^?]*\nmain at [^?]*\n_start\n$"));
  EXPECT_THAT(frames(outcome.output),
              testing::StartsWith(frames(RunScenario("NullWrite").errors) +
                                  "__libc_start"));
  const auto others = [](const std::string& report) {
    return ChangeLines(report, [](const std::string& line, int) {
      return line.starts_with("  #") ? "" : line + "\n";
    });
  };
  EXPECT_EQ(others(outcome.output), others(text));
  EXPECT_EQ(Complete(outcome.output).output, outcome.output);
  EXPECT_EQ(Complete(outcome.output, "/empty").output, outcome.output);
}

TEST_F(SavedReport, InJsonDoesTooAndKeepsFieldsThatItDoesNotKnow) {
  const Report report(
      Complete(json.substr(0, json.size() - 2) + ",\"host\":\"db7\"}\n")
          .output);
  EXPECT_EQ(report.Stack(), ReportOf("NullWrite", -SIGSEGV).Stack());
  EXPECT_EQ(report["/host"], "db7");
  EXPECT_EQ(report["/crash/registers/rip"],
            Report(json)["/crash/registers/rip"]);
}

std::string AsLog(const std::string& text, bool numbers_lines) {
  return ChangeLines(text, [&](const std::string& line, int number) {
    return "Jan 3 12:00:" + std::to_string(numbers_lines ? number * 7 : 0) +
           " db[7]: #2 0x1f {\"a\"} " + line + "\r\n";
  });
}

TEST_F(SavedReport, KeepsLogPrefixesLineEndsAndAllOtherLines) {
  const auto log = [](const std::string& one, const std::string& other) {
    return AsLog("before\n" + one + "between\n" + other + one + "after", false);
  };
  const Outcome outcome = Complete(log(text, json));
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_EQ(outcome.output, log(Complete(text).output, Complete(json).output));
  const std::string interrupted =
      ChangeLines(text, [](const std::string& line, int) {
        return line + "\nanother program's line\n";
      });
  EXPECT_THAT(Complete(AsLog(interrupted, true)).output,
              HasSubstr(PlaceOf("NullWrite")));
}

TEST_F(SavedReport, MayBeSpreadOverLinesOrColoured) {
  const std::string spread =
      RunCommand(
          {"node", "-e",
           "console.log(JSON.stringify(JSON.parse(process.argv[1]), null, 2))",
           json})
          .output;
  EXPECT_THAT(Report(Complete(spread).output).Stack(),
              Contains(EndsWith(PlaceOf("NullWrite"))));
  EXPECT_EQ(Complete(AsLog(spread, true)).output,
            AsLog(Complete(json).output, true));
  const std::string coloured =
      ChangeLines(text, [](const std::string& line, int) {
        return "\x1b[1;31m" + line + "\x1b[0m\n";
      });
  EXPECT_THAT(Complete(coloured).output, HasSubstr(PlaceOf("NullWrite")));
}

TEST_F(SavedReport, MayHaveItsKeysSortedOrItsLinesEndInCr) {
  for (const char* layout : {"--compact", "--indent=1"}) {
    const std::string sorted =
        RunCommand({"python3", "-m", "json.tool", "--sort-keys", layout},
                   {.input = json})
            .output;
    EXPECT_THAT(Report(Complete(sorted).output).Stack(),
                Contains(EndsWith(PlaceOf("NullWrite"))));
  }
  const auto with_cr = [](const std::string& lines) {
    return ChangeLines(
        lines, [](const std::string& line, int) { return line + "\r"; });
  };
  EXPECT_THAT(Complete(with_cr(text)).output,
              AllOf(HasSubstr(PlaceOf("NullWrite")), Not(HasSubstr("\n"))));
}

// The report with the keys of each object in the order that `change` gives.
std::string Reordered(const std::string& json, const std::string& change,
                      int indent) {
  return RunCommand({"python3", "-c",
                     "import json, random, sys\n"
                     "random.seed(1)\n"
                     "report = json.load(sys.stdin, object_pairs_hook=lambda "
                     "pairs: dict(" +
                         change +
                         "))\n"
                         "print(json.dumps(report, indent=" +
                         std::to_string(indent) + " or None))"},
                    {.input = json})
      .output;
}

TEST_F(SavedReport, MayHaveItsKeysInAnyOrderOnOneLineOrMany) {
  const std::vector<std::string> stack = Report(Complete(json).output).Stack();
  // Strings must not be taken for structure, or for the format's name.
  const std::string odd =
      json.substr(0, json.size() - 2) +
      R"(,"a":"unspool-report","b":"{\"format\":\"unspool-report\"","c":"}\\"})";
  for (const char* change :
       {"pairs[::-1]", "random.sample(pairs, len(pairs))"}) {
    for (const int indent : {0, 2}) {
      const std::string reordered = Reordered(odd, change, indent);
      const Outcome outcome = Complete(reordered);
      EXPECT_EQ(outcome.status, 0) << outcome.errors;
      EXPECT_EQ(Report(outcome.output).Stack(), stack) << change << indent;
      EXPECT_EQ(Report(outcome.output)["/c"], "}\\");
      EXPECT_THAT(Complete(AsLog("a { \"\n" + reordered, true)).output,
                  HasSubstr("WriteToNull"))
          << change << indent;
    }
  }
}

TEST_F(SavedReport, MayBeInsideOtherJsonOrHaveAPrefixOnItsFirstLineAlone) {
  for (const int indent : {0, 2}) {
    std::string one = Reordered(json, "pairs[::-1]", indent);
    one.pop_back();
    std::string completed = Complete("> " + one).output;
    ASSERT_THAT(completed,
                AllOf(testing::StartsWith("> {"), HasSubstr("WriteToNull")));
    completed.erase(0, 2);
    const auto wrapped = [](const std::string& report) {
      return R"({"host": "db7", "reports": [)" + report + ", " + report +
             "]}\n";
    };
    EXPECT_EQ(Complete(wrapped(one)).output, wrapped(completed));
  }
}

TEST_F(SavedReport, ThatIsCutShortDoesNotHideTheNext) {
  const std::string cut = json.substr(0, json.size() / 2) + "\n";
  const std::string next = Reordered(json, "pairs[::-1]", 2);
  const Outcome outcome = Complete(cut + next);
  EXPECT_THAT(outcome.errors,
              HasSubstr("line 1: the JSON report is cut short"));
  EXPECT_EQ(outcome.output, cut + Complete(next).output);
}

TEST_F(SavedReport, WithNoDebugFileSaysWhichIsNeeded) {
  const Outcome outcome = Complete(json, "/empty");
  EXPECT_THAT(outcome.errors, HasSubstr("no debug file has the build ID " +
                                        Report(json)["/modules/0/build_id"]));
  EXPECT_EQ(Report(outcome.output).Stack()[0], "");
}

TEST_F(SavedReport, ThatIsDamagedOrNewerIsLeftAsItIs) {
  const auto replaced = [](std::string all, const std::string& old_text,
                           const std::string& new_text) {
    return all.replace(all.find(old_text), old_text.size(), new_text);
  };
  std::string keys;
  for (int i = 0; i < 1025; ++i) keys += "\"" + std::to_string(i) + "\":0,";
  const std::pair<std::string, const char*> kCases[] = {
      {replaced(json, "\"notes\":", keys + "\"notes\":"),
       "more than 1,024 keys"},
      {std::string(5000, 'x') + replaced(json, "\"notes\":", "\nx \"notes\":"),
       "prefix of over 4,096"},
      {text.substr(0, text.find("Modules")),
       "line 2: the report ends before its list of modules"},
      {replaced(text, "format 1", "format 2"), "later format"},
      {json.substr(0, json.size() / 2), "cut short"},
      {replaced(json, "\"version\":1", "\"version\":2"), "later format"},
      {replaced(json, "\"module\":0", "\"module\":99"), "bad module"},
      {replaced(json, "\"threads\":[", "\"threads\":[7,"), "damaged"},
      {replaced(json, "\"notes\":[",
                "\"notes\":[" + std::string(100000, '[') +
                    std::string(100000, ']') + ","),
       "nests more than 64"}};
  for (const auto& [input, message] : kCases) {
    const Outcome outcome = Complete(input);
    EXPECT_EQ(outcome.status, 1) << message;
    EXPECT_THAT(outcome.errors, HasSubstr(message));
    EXPECT_EQ(outcome.output, input);
  }
}

}  // namespace
}  // namespace unspool::test
