// unspool inspect and unspool check, on files whose answers are known.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "tests/support/command.h"
#include "tests/support/library.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

using Json = nlohmann::json;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kPlanted[] = "tests/cli/planted.so";
constexpr char kSound[] = "tests/cli/sound.so";

Json RunAsJson(std::vector<std::string> arguments, int status = 0) {
  arguments.emplace_back("--json");
  const Outcome outcome = RunUnspool(arguments);
  EXPECT_EQ(outcome.status, status) << outcome.output << outcome.errors;
  return Json::parse(outcome.output);
}

std::vector<std::string> Findings(const Json& report) {
  std::vector<std::string> lines;
  for (const Json& found : report.at("disagreements")) {
    const auto field = [&](const char* key) {
      return found.at(key).get<std::string>();
    };
    lines.push_back(field("function") + ": " + field("subject") + " is " +
                    field("computed") + ", not " + field("declared"));
  }
  return lines;
}

void ExpectRefused(const std::vector<std::string>& arguments,
                   const std::string& cause) {
  const Outcome outcome = RunUnspool(arguments);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.output, "");
  EXPECT_THAT(outcome.errors, HasSubstr(cause));
}

TEST(Check, FindsEveryPlantedErrorOnceInALibraryAndInAnObject) {
  const std::string folder = MakeFolder();
  Shell(".", "gcc -c -DPLANT tests/cli/x86_64/planted.S -o '" + folder +
                 "/planted.o'");
  for (const std::string& file :
       {std::string(kPlanted), folder + "/planted.o"}) {
    EXPECT_THAT(
        Findings(RunAsJson({"check", file}, 1)),
        ElementsAre("push_not_declared: CFA is rsp+16, not rsp+8",
                    "wrong_frame_size: CFA is rsp+48, not rsp+40",
                    "one_instruction_late: CFA is rsp+16, not rsp+8",
                    "epilogue_not_declared: CFA is rsp+8, not rbp+16",
                    "frame_pointer_too_early: CFA is rsp+16, not rbp+16",
                    "state_not_restored: CFA is rsp+16, not rsp+8",
                    "save_not_declared: rbx is [CFA-16], not unchanged",
                    "wrong_save_slot: r12 is [CFA-24], not [CFA-16]",
                    "realigned_without_a_frame: CFA is rbp+16, not rsp+16",
                    "return_address_moved: ra is [CFA-8], not rcx",
                    "wrong_in_a_switch: CFA is rsp+24, not rsp+16",
                    "wrong_from_the_start: CFA is rsp+8, not rsp+16",
                    "wrong_expression: CFA is [rsp+8]+8, not [rsp+8]+16",
                    "cold_part: CFA is rsp+16, not rsp+8"));
  }
  const Json sound = RunAsJson({"check", kSound});
  EXPECT_THAT(Findings(sound), ElementsAre());
  EXPECT_EQ(sound["instructions"]["undecided"], 0);
}

TEST(Check, ShowsTheInstructionsAroundAnError) {
  const Outcome outcome =
      RunUnspool({"check", kPlanted, "--include", "frame_size"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(
      outcome.output,
      ContainsRegex("wrong_frame_size\\+0x4: wrong rule for CFA\n"
                    "   0x[0-9a-f]+  sub rsp, 0x28 +table +CFA=rsp\\+8\n"
                    "=> 0x[0-9a-f]+  call rdi +table +CFA=rsp\\+40\n"
                    "   0x[0-9a-f]+  add rsp, 0x28\n"
                    "   0x[0-9a-f]+  ret +table +CFA=rsp\\+8\n"
                    "   declared: rsp\\+40\n"
                    "   computed: rsp\\+48\n"));
  EXPECT_THAT(outcome.output,
              HasSubstr("Disagreements: 1, in 1 FDEs checked. Instructions: 2 "
                        "agree, 2 disagree, 0 undecided."));
}

// Every change of the CFA's offset in real compiler output is made wrong in
// turn.
TEST(Check, FindsEachErrorPlantedInCompiledCode) {
  const std::string folder = MakeFolder();
  for (const std::string compiler : {"gcc", "clang"}) {
    const std::string source = Shell(
        ".", compiler + " -O2 -I. -S -o - tests/unwind/fixtures/frames.c");
    const std::regex directive(
        R"(\.cfi_(def_cfa_offset |offset [%a-z0-9]+, -))");
    std::vector<std::string> mutants;
    for (auto match =
             std::sregex_iterator(source.begin(), source.end(), directive);
         match != std::sregex_iterator(); ++match)
      mutants.push_back(
          std::string(source).insert(match->position() + match->length(), "8"));
    ASSERT_GT(mutants.size(), 40U);
    for (const std::string& mutant : mutants) {
      WriteFile(folder + "/a.s",
                std::regex_replace(mutant, std::regex("\\.addrsig.*"), ""));
      const Outcome outcome = RunCommand(
          {"sh", "-c",
           "cd \"$1\" && as a.s -o a.o 2>&1 || exit 9; exec \"$0\" check a.o",
           UnspoolPath(), folder});
      // The assembler refuses an offset that is not a multiple of 8.
      if (outcome.status == 9) FAIL() << outcome.output;
      EXPECT_EQ(outcome.status, 1)
          << compiler << " mutant " << &mutant - mutants.data();
    }
  }
}

TEST(Check, PassesWhatCompilersWrite) {
  for (const char* name :
       {"gcc_O0_fp", "gcc_O2_fp", "gcc_O2_nofp", "clang_O0_nofp", "clang_O2_fp",
        "clang_O2_nofp", "stack_probes", "debug_frame_only"}) {
    const Json report =
        RunAsJson({"check", FixturePath(name + std::string(".so"))});
    EXPECT_GT(report["instructions"]["agree"], 150) << name;
  }
}

// docs/troubleshooting.md explains each of these.
TEST(Check, FindsOnlyKnownErrorsInSystemLibraries) {
  const std::string folder = "/usr/lib/x86_64-linux-gnu/";
  for (const char* name : {"libstdc++.so.6", "libsqlite3.so.0"}) {
    const Json report = RunAsJson({"check", folder + name});
    EXPECT_GT(report["instructions"]["agree"], 200'000);
  }
  std::set<std::string> functions;
  for (const std::string& line :
       Findings(RunAsJson({"check", folder + "libc.so.6"}, 1)))
    functions.insert(line.substr(0, line.find(':')));
  EXPECT_THAT(functions,
              testing::IsSubsetOf({"__mpn_addmul_1", "__mpn_submul_1",
                                   "__start_context", "swapcontext"}));
  EXPECT_LE(RunAsJson({"check", folder + "libcrypto.so.3"}, 1)["disagreements"]
                .size(),
            6U);
}

TEST(Check, CallsMalformedCfiAFault) {
  EXPECT_THAT(
      RunAsJson({"check", FixturePath("bad_cfi.so")}, 1)["notes"].dump(),
      HasSubstr("The CFI is malformed from"));
  ElfBytes file(kSound);
  const std::span<char> entries = file.Section(".eh_frame_hdr").subspan(12);
  std::swap_ranges(entries.begin(), entries.begin() + 8, entries.begin() + 16);
  EXPECT_THAT(
      RunAsJson({"check", file.WriteTemporary("unsorted.so")}, 1)["notes"]
          .dump(),
      HasSubstr("search table"));
}

TEST(Inspect, CountsEachByteOnce) {
  // The sizes of the instructions of epilogue_not_declared are 1, 3, 2, 1
  // and 1.
  const Json report = RunAsJson({"inspect", kSound, "--include", "^epilogue",
                                 "--include", "without_cfi"});
  EXPECT_EQ(
      report["bytes_by_way"],
      Json::parse(
          R"({"frame_pointer": 3, "table": 5, "full_cfi": 0, "analysis_only": 5, "malformed_cfi": 0})"));
  EXPECT_EQ(report["function_count"], 2);
  ASSERT_EQ(report["without_cfi"].size(), 1U);
  EXPECT_EQ(report["without_cfi"][0]["name"], "without_cfi");
  EXPECT_EQ(report["without_cfi"][0]["instructions_solved"], 1);
  // A header, the rows, and where the one page starts and ends.
  EXPECT_EQ(report["table"]["bytes"],
            16 + 4 * report["table"]["rows"].get<int>() + 8);
  EXPECT_EQ(RunAsJson({"inspect", kSound, "--include",
                       "expression"})["bytes_by_way"]["full_cfi"],
            18);
}

TEST(Inspect, TellsBuildsApart) {
  const auto share = [](const char* name, const char* way) {
    const Json report =
        RunAsJson({"inspect", FixturePath(name + std::string(".so")),
                   "--include", "^(Plain|Saves|Descend)"});
    return report["bytes_by_way"][way].get<double>() /
           report["code_bytes"].get<double>();
  };
  EXPECT_GT(share("gcc_O0_fp", "frame_pointer"), 0.9);
  EXPECT_EQ(share("gcc_O2_nofp", "table"), 1);
  EXPECT_EQ(share("debug_frame_only", "table"), 1);
  EXPECT_EQ(share("no_cfi_gcc", "analysis_only"), 1);
}

TEST(Inspect, ExcludeWins) {
  EXPECT_EQ(RunAsJson({"inspect", kSound, "--exclude", "^hot", "--include",
                       "_part$"})["function_count"],
            1);
  ExpectRefused({"inspect", kSound, "--exclude", "hot", "--include", "hot"},
                "leave no function");
  ExpectRefused({"inspect", kSound, "--include", "(hot"},
                "--include '(hot' is not a regular expression");
}

TEST(Inspect, GivesAdvice) {
  const auto advice = [](const std::string& path) {
    return RunUnspool({"inspect", path}).output;
  };
  EXPECT_THAT(advice(FixturePath("twin_256_none.so")), HasSubstr("--build-id"));
  EXPECT_THAT(advice(FixturePath("no_eh_frame_hdr.so")),
              HasSubstr("no search table"));
  const std::string folder = MakeFolder();
  Shell(".", "objcopy --compress-debug-sections " +
                 FixturePath("debug_frame_only.so") + " '" + folder + "/a.so'");
  EXPECT_THAT(advice(folder + "/a.so"),
              HasSubstr(".debug_frame is compressed"));
}

TEST(Inspect, ShowsRulesAtASymbolOrAnAddress) {
  const Json function = RunAsJson(
      {"inspect", kSound, "--at", "save_not_declared"})["functions"][0];
  ASSERT_EQ(function["instructions"].size(), 5U);
  const Json call = function["instructions"][2];
  EXPECT_EQ(call["text"], "call rsi");
  EXPECT_EQ(call["rule"], "CFA=rsp+16 rbx=[CFA-16]");
  const std::string address = call["address"];
  EXPECT_THAT(RunUnspool({"inspect", kSound, "--at", address}).output,
              HasSubstr("=> " + address + "  call rsi"));
  EXPECT_THAT(
      RunUnspool({"inspect", kSound, "--at", "without_cfi"}).output,
      ContainsRegex("call rdi +analysis only +CFA=rsp\\+16 rbx=\\[CFA-16\\]"));
  ExpectRefused({"inspect", kSound, "--at", "nothing"},
                "has no function named 'nothing'");
  ExpectRefused({"inspect", kSound, "--at", "0x7f0000001000"},
                "has no code at 0x7f0000001000");
}

TEST(Inspect, KeepsNamesAsText) {
  const std::string path = MakeFolder() + "/a.so";
  Shell(".",
        "objcopy --redefine-sym \"without_cfi=$(printf 'a\\033[31m\\377')\" " +
            std::string(kSound) + " '" + path + "'");
  EXPECT_THAT(RunUnspool({"inspect", path}).output,
              HasSubstr("a\\x1b[31m\\xff"));
  EXPECT_THAT(RunAsJson({"inspect", path})["without_cfi"].dump(),
              HasSubstr("a\\u001b[31m"));
}

TEST(BothCommands, RefuseABadFile) {
  const std::string folder = MakeFolder();
  const std::string whole = ReadFile(kSound);
  WriteFile(folder + "/text", "#!/bin/sh\n");
  WriteFile(folder + "/short", whole.substr(0, whole.size() / 2));
  WriteFile(folder + "/arm", std::string(whole).replace(18, 1, "\xb7"));
  Shell(".", "objcopy --only-keep-debug " + std::string(kSound) + " '" +
                 folder + "/debug'");
  for (const char* command : {"inspect", "check"}) {
    ExpectRefused({command, folder + "/none"}, "No such file");
    ExpectRefused({command, folder}, "directory");
    ExpectRefused({command, folder + "/text"},
                  "not a 64-bit little-endian ELF file");
    ExpectRefused({command, folder + "/short"}, "cut short");
    ExpectRefused({command, folder + "/arm"}, "another CPU");
    ExpectRefused({command, folder + "/debug"}, "has no code");
  }
  Shell(folder, "echo ret | as -o bare.o");
  ExpectRefused({"check", folder + "/bare.o"}, "no CFI to check");
  EXPECT_EQ(Shell(".", "'" + UnspoolPath() + "' check " + kSound +
                           " >/dev/full 2>&1 || echo $?"),
            "2\n");
}

TEST(Check, LeavesCodeOfApxUndecided) {
  const std::string folder = MakeFolder();
  // Read from its second byte on, each new instruction looks like an old one.
  WriteFile(folder + "/apx.s", R"(
    f: .cfi_startproc
    test %edi, %edi; jz 1f; call *%rsi
 1: pushp %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset %rbp, -16
    push2p %r14, %r15; .cfi_adjust_cfa_offset 16; .cfi_offset %r15, -24; .cfi_offset %r14, -32
    push %r20; .cfi_adjust_cfa_offset 8
    mov %r16, %r21; add %r16, %rax, %r15; call *%rsi
    pop %r20; .cfi_adjust_cfa_offset -8
    pop2p %r15, %r14; .cfi_adjust_cfa_offset -16; .cfi_restore %r15; .cfi_restore %r14
    popp %rbp; .cfi_adjust_cfa_offset -8; .cfi_restore %rbp
    ret; .cfi_endproc)");
  Shell(folder, "clang-19 -shared -nostdlib apx.s -o apx.so");
  const Json report = RunAsJson({"check", folder + "/apx.so"});
  EXPECT_THAT(Findings(report), ElementsAre());
  EXPECT_THAT(RunUnspool({"check", folder + "/apx.so"}).output,
              ContainsRegex(" 0 disagree, [1-9][0-9]* undecided"));
}

}  // namespace
}  // namespace unspool::test
