// Each kind of crash, from the fault to the report, in a real child process.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>

#include "tests/crash/report.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

std::vector<std::string> First(size_t count, std::vector<std::string> stack) {
  stack.resize(count);
  return stack;
}

void ExpectRunsDownToMain(const Report& report) {
  EXPECT_THAT(report.Stack(), Contains(StartsWith("main scenario.cc:")));
  EXPECT_EQ(report.Stack().back(), "_start");
  EXPECT_EQ(report["/threads/0/is_complete"], "true");
}

struct Kind {
  const char* scenario;
  int signal;
  const char* cause;
  const char* description;
  // Of a line that must be on the stack, if it is not the scenario's name.
  const char* marker = nullptr;
};

void PrintTo(const Kind& kind, std::ostream* out) { *out << kind.scenario; }

const Kind kKinds[] = {
    {"NullWrite", SIGSEGV, "null_dereference",
     "null dereference: write to 0x8"},
    {"UnmappedRead", SIGSEGV, "unmapped", "read of 0x123456789000"},
    {"WildRead", SIGSEGV, "wild_pointer", "read of 0xdeadbeefdeadbeef"},
    {"ReadOnlyWrite", SIGSEGV, "read_only", "read-only memory: write to"},
    {"ProtectedRead", SIGSEGV, "protected", "protected memory: read of"},
    {"NullCall", SIGSEGV, "bad_jump", "null function pointer", "Call"},
    {"DataCall", SIGSEGV, "bad_jump", "is not executable", "Call"},
    {"WildCall", SIGSEGV, "bad_jump", "bad address: 0xdeadbeefdeadbeef",
     "Call"},
    {"Overflow", SIGSEGV, "stack_overflow", "stack overflow"},
    {"OverflowByLargeFrames", SIGSEGV, "stack_overflow", "stack overflow"},
    {"Privileged", SIGSEGV, "privileged_instruction", "only the kernel"},
    {"Misaligned", SIGSEGV, "misaligned", "misaligned"},
    {"InVdso", SIGSEGV, "null_dereference", "write to 0x8"},
    {"Raise", SIGSEGV, "raised", "sent itself"},
    {"ShortFile", SIGBUS, "mapped_file", "too short"},
    {"Trap", SIGILL, "trap", "__builtin_trap"},
    {"NoInstruction", SIGILL, "illegal_instruction", "illegal instruction"},
    {"Divide", SIGFPE, "integer_division", "by zero"},
    {"Abort", SIGABRT, "abort", "abort was called"},
    {"Assert", SIGABRT, "abort", "abort was called"},
    {"Throw", SIGABRT, "abort", "uncaught exception"},
    {"Breakpoint", SIGTRAP, "breakpoint", "breakpoint"},
    {"Asmjit", SIGSEGV, "null_dereference", "read of 0x18"},
    {"Pcre2", SIGSEGV, "null_dereference", "read of 0x10"},
};

class Kinds : public testing::TestWithParam<Kind> {};

TEST_P(Kinds, AreNamedWithTheirLineAndKillWithTheirSignal) {
  const Kind& kind = GetParam();
  const Report report = ReportOf(kind.scenario, -kind.signal);
  EXPECT_EQ(report["/crash/cause"], kind.cause);
  EXPECT_THAT(report["/crash/description"], HasSubstr(kind.description));
  EXPECT_EQ(report["/crash/signal/number"], std::to_string(kind.signal));
  EXPECT_THAT(report.Stack(),
              Contains(EndsWith(PlaceOf(
                  kind.marker != nullptr ? kind.marker : kind.scenario))));
  std::vector<std::string> notes(report.Count("/notes"));
  for (size_t i = 0; i < notes.size(); ++i)
    notes[i] = report["/notes/" + std::to_string(i)];
  std::vector<testing::Matcher<std::string>> reasons;
  const std::string scenario = kind.scenario;
  if (scenario == "Asmjit" || scenario == "Pcre2")
    reasons.emplace_back(HasSubstr("missing for generated code"));
  if (scenario == "Throw" || scenario == "Pcre2")
    reasons.emplace_back(
        HasSubstr("is stripped, and its debug file was not found"));
  EXPECT_THAT(notes, testing::ElementsAreArray(reasons));
  ExpectRunsDownToMain(report);
}

INSTANTIATE_TEST_SUITE_P(, Kinds, testing::ValuesIn(kKinds),
                         testing::PrintToStringParamName());

TEST(Report, HasInlinedCallsRegistersAndModules) {
  const Report report = ReportOf("NullWrite", -SIGSEGV);
  EXPECT_THAT(
      First(3, report.Stack()),
      ElementsAre(
          "unspool::test::StoreField(int volatile*) " + PlaceOf("StoreField"),
          "unspool::test::WriteToNull() " + PlaceOf("WriteToNull"),
          EndsWith("NullWrite() " + PlaceOf("NullWrite"))));
  EXPECT_EQ(report["/version"], "1");
  EXPECT_EQ(report["/program"], AbsolutePath(kLinked));
  EXPECT_EQ(report["/crash/registers/rip"], report["/threads/0/frames/0/pc"]);
  EXPECT_EQ(report["/crash/registers/rsp"], report["/threads/0/frames/0/sp"]);
  EXPECT_EQ(report["/crash/signal/code_name"], "SEGV_MAPERR");

  const std::string module = "/modules/" + report["/threads/0/frames/0/module"];
  EXPECT_THAT(
      RunCommand({"readelf", "--notes", report[module + "/path"]}).output,
      HasSubstr("Build ID: " + report[module + "/build_id"] + "\n"));
  const auto number = [&](const std::string& pointer) {
    return std::stoull(report[pointer], nullptr, 16);
  };
  EXPECT_EQ(
      number(module + "/load_address") + number("/threads/0/frames/0/offset"),
      number("/crash/registers/rip"));
  EXPECT_THAT(RunCommand({"addr2line", "-e", kLinked,
                          report["/threads/0/frames/1/offset"]})
                  .output,
              HasSubstr(PlaceOf("NullWrite")));
  EXPECT_NEAR(
      std::stod(RunCommand({"date", "+%s", "-d", report["/time"]}).output),
      time(nullptr), 120);
}

TEST(Report, HasTheInstructionAndWhatItTouched) {
  const Report indexed = ReportOf("IndexedRead", -SIGSEGV);
  EXPECT_EQ(indexed["/crash/instruction/text"], "mov rax, [rbx+rcx*8+0x10]");
  EXPECT_EQ(indexed["/crash/instruction/bytes"], "488b44cb10");
  EXPECT_EQ(indexed["/crash/instruction/reads"], "0x128");
  EXPECT_EQ(indexed["/crash/signal/address"], "0x128");
  EXPECT_EQ(indexed["/crash/registers/rcx"], "0x3");
  EXPECT_EQ(ReportOf("SecondOperand", -SIGSEGV)["/crash/instruction/reads"],
            "0x20");
  EXPECT_EQ(ReportOf("Breakpoint", -SIGTRAP)["/crash/instruction/text"],
            "int3");
}

TEST(Report, HasTheMessageOfAFailedAssertion) {
  EXPECT_THAT(ReportOf("Assert", -SIGABRT)["/crash/message"],
              EndsWith("`Hidden(1) + 1 == 3' failed."));
}

TEST(Report, NamesTheSenderOfASignal) {
  const Report report = ReportOf("KilledByAnother", -SIGABRT);
  EXPECT_EQ(report["/crash/cause"], "sent");
  EXPECT_NE(report["/crash/signal/sender"], "");
  EXPECT_NE(report["/crash/signal/sender"], report["/process_id"]);
}

// In a sandbox the helper could be fatal, so there are no lines.
TEST(Report, NamesAForbiddenSystemCall) {
  const Report report = ReportOf("ForbiddenCall", -SIGSYS);
  EXPECT_THAT(report["/crash/description"],
              HasSubstr("system call " + std::to_string(SYS_getpgrp) + " "));
  EXPECT_EQ(report["/crash/instruction/text"], "syscall");
  EXPECT_THAT(report.Stack(), Contains(HasSubstr("ForbiddenCall")));
}

TEST(Report, FoldsRecursionAndCountsEveryFrame) {
  const Report report = ReportOf("Overflow", -SIGSEGV);
  const size_t count = report.Count("/threads/0/frames");
  EXPECT_LT(count, 12);
  uint64_t expected_number = 0;
  for (size_t i = 0; i < count; ++i) {
    const std::string frame = "/threads/0/frames/" + std::to_string(i);
    EXPECT_EQ(report[frame + "/number"], std::to_string(expected_number++));
    if (report[frame + "/repeats"].empty()) continue;
    EXPECT_EQ(report[frame + "/cycle_length"], "2");
    expected_number += 2 * std::stoull(report[frame + "/repeats"]);
  }
  EXPECT_GT(expected_number, 10000);
  EXPECT_THAT(RunScenario("Overflow").errors,
              ContainsRegex(
                  "\\.\\.\\. frames [0-9] to [0-9] repeat [0-9]+ more times"));
}

TEST(Report, ShowsBothEndsOfADeepStackWithNoPattern) {
  const Report report = ReportOf("DeepWithoutPattern", -SIGSEGV);
  const size_t count = report.Count("/threads/0/frames");
  EXPECT_THAT(count, AllOf(testing::Ge(500), testing::Le(520)));
  EXPECT_GT(
      std::stoi(
          report["/threads/0/frames/" + std::to_string(count - 1) + "/number"]),
      5000);
  ExpectRunsDownToMain(report);
  EXPECT_THAT(RunScenario("DeepWithoutPattern").errors,
              HasSubstr(" frames are left out"));
}

TEST(Report, SaysWhyAStackIsIncomplete) {
  EXPECT_THAT(
      RunScenario("SmashedReturnAddress").errors,
      HasSubstr(
          "The stack is incomplete: return address is not code (0x41414141)."));
  const Report report = ReportOf("BadStackPointer", -SIGSEGV);
  EXPECT_EQ(report["/crash/cause"], "unmapped");
  EXPECT_EQ(report["/crash/instruction/writes"], "0x123456788ff8");
  EXPECT_EQ(report["/threads/0/is_complete"], "false");
  EXPECT_EQ(report["/threads/0/end"], "unreadable_memory");
  EXPECT_EQ(report["/threads/0/frames/0/method"], "registers");
}

TEST(Jit, OrcCodeHasItsFunctionsLinesAndInlinedCalls) {
  for (const char* scenario :
       {"OrcAttached", "OrcAttachedJitLink", "OrcForGdb"}) {
    const Report report = ReportOf(scenario, -SIGSEGV, {}, kWithLlvm);
    EXPECT_THAT(
        First(4, report.Stack()),
        ElementsAre("load_price query.sql:6", "filter_row query.sql:3",
                    "scan_table query.sql:2", EndsWith(PlaceOf("RunQuery"))));
    EXPECT_EQ(report["/threads/0/frames/0/is_generated"], "true");
    ExpectRunsDownToMain(report);
    EXPECT_THAT(
        First(2, ReportOf(scenario, -SIGSEGV, {"FLAGS=9"}, kWithLlvm).Stack()),
        ElementsAre("filter_row", "scan_table"));
  }
}

TEST(Jit, OrcCodeThatNobodyKnowsIsStillWalked) {
  const Report report = ReportOf("OrcForNobody", -SIGSEGV, {}, kWithLlvm);
  EXPECT_THAT(First(3, report.Stack()),
              ElementsAre("", "", EndsWith(PlaceOf("RunQuery"))));
  ExpectRunsDownToMain(report);
}

TEST(Jit, CodeInAPerfMapIsNamed) {
  const Report report = ReportOf("Asmjit", -SIGSEGV, {"PERF_MAP=JS:*load row"});
  std::filesystem::remove("/tmp/perf-" + report["/process_id"] + ".map");
  EXPECT_THAT(First(2, report.Stack()),
              ElementsAre("JS:*load row", EndsWith(PlaceOf("Asmjit"))));
}

TEST(Jit, RegisteredCodeHasItsLineOrBytecodeIndex) {
  EXPECT_THAT(
      ReportOf("Registered", -SIGSEGV, {"NAME=scan", "FILE=q.sql"}, kWithLlvm)
          .Stack(),
      Contains("scan q.sql:17"));
  EXPECT_THAT(RunScenario("Registered", {"NAME=scan"}, kWithLlvm).errors,
              HasSubstr(" scan at bytecode 17 [JIT]\n"));
}

TEST(Jit, NamesAndPathsStayText) {
  const std::vector<std::string> variables = {
      "NAME=a\"b\\x\n\x1b[2J\xff\xe2\x80\xae\xc3\xa9", "FILE=c\rd"};
  EXPECT_THAT(RunScenario("Registered", variables, kWithLlvm).errors,
              HasSubstr(" a\"b\\x5cx\\x0a\\x1b[2J\\xff\\xe2\\x80\\xae\xc3\xa9 "
                        "at c\\x0dd:17 [JIT]\n"));
  EXPECT_THAT(ReportOf("Registered", -SIGSEGV, variables, kWithLlvm).Stack(),
              Contains("a\"b\\x\n\x1b[2J\\xff\xe2\x80\xae\xc3\xa9 c\rd:17"));
}

TEST(Jit, ANameThatDemanglesWithoutEndIsLeftAsItIs) {
  // Each template argument has the one before it twice.
  std::string name = "_Z1f1AIiiE";
  for (const char last :
       std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"))
    name += std::string("S_IS") + last + "_S" + last + "_E";
  const std::string deep = "_Z1f" + std::string(1000, 'P') + "i";
  EXPECT_THAT(
      ReportOf("Registered", -SIGSEGV, {"NAME=" + name}, kWithLlvm).Stack(),
      Contains(name));
  EXPECT_THAT(
      ReportOf("Registered", -SIGSEGV, {"NAME=" + deep}, kWithLlvm).Stack(),
      Contains("f(int" + std::string(1000, '*') + ")"));
}

}  // namespace
}  // namespace unspool::test
