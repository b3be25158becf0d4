// unspool stack -p on other toolchains' programs, and on generated code.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "tests/cli/stack/stacks.h"
#include "tests/support/child.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

std::string AllFunctionsOf(const Report& report) {
  std::string all;
  for (size_t i = 0; i < report.Count("/threads"); ++i)
    all += FunctionsOf(report, i) + "\n";
  return all;
}

TEST(Toolchain, StaticAndMuslPrograms) {
  for (const char* compiler :
       {"gcc -static", "gcc -static-pie", "musl-gcc", "musl-gcc -static"}) {
    SCOPED_TRACE(compiler);
    const Child child(
        {BuildProgram(compiler + std::string(" -O2 -g")), "Deadlock"});
    const Report report = StackOf(child.id());
    EXPECT_THAT(FunctionsOf(report), HasSubstr(" Wait Deadlock main "));
    EXPECT_THAT(
        FunctionsOf(report, 1),
        ContainsRegex(
            " LockOther Transfer (start_thread clone3|start __clone|. .) $"));
    EXPECT_EQ(
        report["/threads/0/is_complete"] + report["/threads/1/is_complete"],
        "truetrue");
  }
}

// The oracle reads a twin that has CFI, and the same code at the same address.
TEST(Toolchain, StrippedProgramWithNoCfi) {
  const std::string twin = BuildProgram("gcc -O2 -no-pie");
  const std::string bare = twin + "-bare";
  Shell(".", "strip -R .eh_frame -R .eh_frame_hdr -o " + bare + " " + twin);
  const auto start = [](const std::string& program) {
    return std::vector<std::string>{"setarch", "-R", program, "InHandler"};
  };
  const Child with_cfi(start(twin));
  const Child without(start(bare));
  const auto from_eu_stack = [](const Child& child) {
    AwaitStates(child.id());
    return PcsFromEuStack({"-p", std::to_string(child.id())}).begin()->second;
  };
  const std::vector<uint64_t> truth = from_eu_stack(with_cfi);
  ASSERT_NE(from_eu_stack(without), truth);
  EXPECT_EQ(PcsOf(StackOf(without.id())).begin()->second, truth);
}

constexpr char kGoProgram[] = R"(package main
import ("os"; "syscall")
//go:noinline
func wait() { os.Stdout.WriteString("ready\n"); syscall.Read(0, make([]byte, 1)) }
//go:noinline
func outer() { wait() }
func main() { outer() })";

// The call back makes the goroutine's stack grow, and so move.
constexpr char kCgoProgram[] = R"(package main
// void First(void); void Second(void);
import "C"
//go:noinline
func grow(depth int) int { if depth == 0 { return 0 }; return grow(depth - 1) + 1 }
//export Back
func Back() { grow(5000); C.Second() }
func main() { C.First() })";

constexpr char kCgoHalf[] = R"(
#include <unistd.h>
void Back(void);
void First(void) { Back(); _exit(0); }
void Second(void) { write(1, "ready\n", 6); for (;;) pause(); })";

std::string BuildGo(const std::string& source, const std::string& flags,
                    const std::string& c_source = "") {
  const std::string folder = AbsolutePath(MakeFolder());
  WriteFile(folder + "/go.mod", "module program\n");
  WriteFile(folder + "/main.go", source);
  if (!c_source.empty()) WriteFile(folder + "/half.c", c_source);
  Shell(folder, "GOCACHE=$TEST_TMPDIR/go go build -buildvcs=false " + flags);
  return folder + "/program";
}

TEST(Go, EveryThreadReachesItsRoot) {
  for (const char* flags :
       {"", "-buildmode=pie", "-ldflags=-compressdwarf=false"}) {
    SCOPED_TRACE(flags);
    const Child child({BuildGo(kGoProgram, flags)});
    const Report report = StackOf(child.id());
    ExpectComplete(report);
    EXPECT_THAT(AllFunctionsOf(report),
                AllOf(HasSubstr(" main.wait main.outer main.main runtime.main "
                                "runtime.goexit"),
                      HasSubstr(" runtime.sysmon runtime.mstart1 ")));
  }
}

TEST(Go, StrippedProgramReachesItsRoots) {
  const Child child({BuildGo(kGoProgram, "-ldflags='-s -w'")});
  ExpectComplete(StackOf(child.id()));
}

TEST(Go, CallsToCAndBackAreFollowedAcrossStacks) {
  const Child child({BuildGo(kCgoProgram, "", kCgoHalf)});
  const Report report = StackOf(child.id(), {"--no-lines"});
  ExpectComplete(report);
  EXPECT_THAT(testing::PrintToString(report), Not(HasSubstr("go.go")));
  EXPECT_THAT(AllFunctionsOf(report),
              ContainsRegex(" Second runtime.asmcgocall[^\n]* main.Back [^\n]* "
                            "Back First runtime.asmcgocall[^\n]* main.main "));
}

// Go makes the fault look like a call from the function's first instruction.
TEST(Go, FunctionThatFaultedIsNamed) {
  const Child child({BuildGo(R"(package main
import ("os"; "syscall")
//go:noinline
func load(place *int) int { return *place }
func main() {
  defer func() { os.Stdout.WriteString("ready\n"); syscall.Read(0, make([]byte, 1)) }()
  load(nil)
})",
                             "")});
  EXPECT_THAT(AllFunctionsOf(StackOf(child.id())),
              ContainsRegex(" runtime.sigpanic[^ ]* main.load main.main "));
}

// Whether the frames go on to the scenario's own call.
void ExpectCalledFrom(const Report& report, const std::string& marker) {
  EXPECT_THAT(report.Stack(), Contains(EndsWith(PlaceOf(marker)))) << report;
  EXPECT_EQ(report["/threads/0/is_complete"], "true");
}

TEST(Jit, AsmjitWhereEuStackFailsAndWithItsPerfMap) {
  const Child child({kWaiting, "Asmjit"}, {"PERF_MAP=load row"});
  const Report report = StackOf(child.id());
  unlink(("/tmp/perf-" + std::to_string(child.id()) + ".map").c_str());
  ExpectCalledFrom(report, "Asmjit");
  EXPECT_THAT(FunctionsOf(report), ContainsRegex(" load row [^ ]*.*Asmjit"));
  EXPECT_NE(PcsOf(report), PcsFromEuStack({"-p", std::to_string(child.id())}));
}

TEST(Jit, Pcre2) {
  const Child child({kWaiting, "Pcre2"});
  ExpectCalledFrom(StackOf(child.id()), "Pcre2");
}

// The crash reporter sees the same code from inside.
TEST(Jit, AnnouncedCodeHasTheNamesAndLinesOfACrashReport) {
  const std::vector<std::string> variables = {"NAME=generated", "FILE=a.lua"};
  for (const char* scenario :
       {"Registered", "OrcAttached", "OrcAttachedJitLink", "OrcForGdb"}) {
    SCOPED_TRACE(scenario);
    const Child child({kWaiting, scenario}, variables);
    const Report report = StackOf(child.id());
    const std::vector<std::string> inside =
        ReportOf(scenario, -SIGSEGV, variables, kWithLlvm).Stack();
    ASSERT_THAT(inside, Not(Contains("")));
    const std::vector<std::string> outside = report.Stack();
    ASSERT_GT(outside.size(), inside.size());
    EXPECT_EQ(std::vector(outside.end() - std::ssize(inside), outside.end()),
              inside);
  }
}

// Each waits below frames that have been compiled.

// The branch that has never run also makes V8 discard the compiled code.
TEST(Runtime, V8) {
  const Child child({"node", "-e", R"(
    const fs = require("fs");
    function inner(i) { if (i == 1e6) { fs.writeSync(1, "ready\n"); fs.readSync(0, Buffer.alloc(1)); } }
    function outer() { for (let i = 0; i <= 1e6; ++i) inner(i); }
    outer();)"});
  const Report report = StackOf(child.id(), {"--no-lines"});
  EXPECT_EQ(report["/threads/0/is_complete"], "true") << report;
  EXPECT_THAT(FunctionsOf(report),
              ContainsRegex("Execution::Call.*node::Start"));
}

// Those with no name, below the native half of readBytes. It goes by the
// frames' numbers, since a report folds those that repeat.
int CountJavaFrames(const Report& report) {
  size_t thread = 0;
  while (thread < report.Count("/threads") &&
         FunctionsOf(report, thread).find("readBytes") == std::string::npos)
    ++thread;
  const std::string frames = "/threads/" + std::to_string(thread) + "/frames";
  for (size_t i = 0, last_named = 0; i < report.Count(frames); ++i) {
    const std::string frame = frames + "/" + std::to_string(i);
    const std::string function = report[frame + "/symbols/0/function"];
    if (function.starts_with("JavaCalls::call_helper"))
      return std::stoi(report[frame + "/number"]) -
             static_cast<int>(last_named) - 1;
    if (!function.empty()) last_named = i;
  }
  return 0;
}

// With nothing inlined, there is a frame for each of Java's and one for the
// stub that calls main.
TEST(Runtime, HotSpotOfEveryVersion) {
  const std::string folder = MakeFolder();
  WriteFile(folder + "/Wait.java", R"(
    import java.io.*;
    public class Wait {
      static int compiled(int depth, boolean waits) throws Exception {
        return (depth % 3 != 0 ? compiled(depth - 1, waits) : interpreted(depth - 1, waits)) + 1;
      }
      static int interpreted(int depth, boolean waits) throws Exception {
        if (depth > 0) return compiled(depth - 1, waits) + 1;
        if (!waits) return 0;
        System.out.println("ready");
        return new FileInputStream(FileDescriptor.in).read(new byte[1]);
      }
      public static void main(String[] unused) throws Exception {
        for (int i = 0; i <= 20000; ++i) compiled(18, i == 20000);
      }
    })");
  Shell(folder, "javac --release 8 Wait.java");
  for (const char* version : {"system", "8", "11", "21", "25"}) {
    SCOPED_TRACE(version);
    if (JavaOf(version).empty())
      GTEST_SKIP() << "with micromamba, ./dev test fetches it";
    const Child child({JavaOf(version), "-Xbatch", "-XX:-Inline",
                       "-XX:-UsePerfData", "-XX:CompileCommand=quiet",
                       "-XX:CompileCommand=exclude,Wait::interpreted", "-cp",
                       folder, "Wait"});
    const Report report = StackOf(child.id(), {"--no-lines"});
    // Depths 18 to -1, main, read, readBytes and the stub.
    EXPECT_EQ(CountJavaFrames(report), 24) << AllFunctionsOf(report);
  }
}

TEST(Runtime, LuaJit) {
  const Child child({"luajit", "-e", R"(
    local C = require("ffi").C
    require("ffi").cdef("long write(int, const char*, long); int usleep(int);")
    for i = 1, 1e6 do
      local is_hot = math.floor(i / 1000)
      C.write(1, "ready\n", is_hot * 6)
      C.usleep(is_hot * 1e9)
    end)"});
  const Report report = StackOf(child.id(), {"--no-lines"});
  ExpectComplete(report);
  EXPECT_THAT(FunctionsOf(report), HasSubstr("usleep ? lua_pcall "));
  EXPECT_THAT(testing::PrintToString(report), HasSubstr("\"runtime\""));
}

}  // namespace
}  // namespace unspool::test
