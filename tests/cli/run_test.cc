// unspool run, on programs that know nothing of it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "tests/crash/report.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

Report ReportUnderRun(std::vector<std::string> arguments, int status) {
  arguments.insert(arguments.begin(), {"run", "--json"});
  const Outcome outcome = RunUnspool(arguments);
  EXPECT_EQ(outcome.status, status) << outcome.errors;
  return ReportsIn(outcome.errors).at(0);
}

std::string WithUnspool(const std::string& script,
                        const std::string& folder = MakeFolder()) {
  return Shell(folder, "unspool='" + UnspoolPath() + "'\n" + script);
}

TEST(Run, ReportsACrashWithLines) {
  const Outcome outcome = RunUnspool({"run", "--", kUnmodified, "NullWrite"});
  EXPECT_EQ(outcome.status, 128 + SIGSEGV);
  EXPECT_EQ(outcome.output, "");
  EXPECT_THAT(outcome.errors, AllOf(HasSubstr("Cause:       null dereference"),
                                    HasSubstr(PlaceOf("NullWrite") + ":")));
}

TEST(Run, NamesTheLinesOfJitCodeAndRunsDownToMain) {
  const std::vector<std::string> stack =
      ReportUnderRun({"examples/query_engine"}, 128 + SIGSEGV).Stack();
  ASSERT_GT(stack.size(), 4);
  EXPECT_THAT(std::vector(stack.begin(), stack.begin() + 4),
              testing::ElementsAre(
                  "filter_row query.sql:3", "scan_orders query.sql:2",
                  StartsWith("Execute("), StartsWith("main query_engine.cc:")));
}

TEST(Run, CoversThreadsChildrenAndOtherJits) {
  EXPECT_EQ(ReportUnderRun({kUnmodified, "OverflowInThread"},
                           128 + SIGSEGV)["/crash/cause"],
            "stack_overflow");
  EXPECT_THAT(ReportUnderRun({kUnmodified, "Pcre2"}, 128 + SIGSEGV).Stack(),
              Contains(EndsWith(PlaceOf("Pcre2"))));
  EXPECT_EQ(
      ReportUnderRun({"sh", "-c", std::string(kUnmodified) + " Divide; exit 7"},
                     7)["/crash/cause"],
      "integer_division");
}

TEST(Run, StandsInForTheDefaultAction) {
  for (const char* scenario : {"ResetsToDefault", "StandsDown"}) {
    EXPECT_EQ(
        ReportUnderRun({kUnmodified, scenario}, 128 + SIGSEGV)["/crash/cause"],
        "null_dereference")
        << scenario;
  }
  EXPECT_THAT(
      ReportUnderRun({kUnmodified, "RaisesAgain"}, 128 + SIGSEGV).Stack(),
      Contains(HasSubstr("StoreField")));
  EXPECT_EQ(RunUnspool({"run", kUnmodified, "Repaired"}).errors, "");
}

TEST(Run, GivesOneReportOfAProgramThatHasItsOwnCopy) {
  const Outcome outcome = RunUnspool({"run", "--json", kLinked, "NullWrite"},
                                     {.variables = {"FLAGS=1"}});
  EXPECT_EQ(outcome.status, 128 + SIGSEGV);
  EXPECT_EQ(ReportsIn(outcome.errors).size(), 1);
}

TEST(Run, ReportsNodeThroughItsGeneratedCode) {
  const Report report = ReportUnderRun(
      {"node", "-e", "process.kill(process.pid, 'SIGBUS')"}, 128 + SIGBUS);
  EXPECT_THAT(report.Stack(), Contains(StartsWith("node::Start(")));
  EXPECT_GT(report.Count("/threads"), 3);
}

constexpr char kJava[] = R"(
  cat > Nulls.java <<END
  public class Nulls {
    static int length(String text) { return text.length(); }
    static int dive(int depth) { return dive(depth + 1) + 1; }
    public static void main(String[] arguments) {
      int caught = 0;
      for (int i = 1; i <= 1000000; ++i) {
        try { length(i % 100000 == 0 ? null : "x"); } catch (NullPointerException e) { ++caught; }
      }
      try { dive(0); } catch (StackOverflowError e) { ++caught; }
      System.out.println(caught);
    }
  }
END
)";

// The JVM turns SIGSEGV into both exceptions.
TEST(Run, LeavesAJvmItsFaultsWhicheverHandlerCameFirst) {
  const std::string folder = MakeFolder();
  WithUnspool(kJava + std::string("javac Nulls.java"), folder);
  EXPECT_EQ(WithUnspool("$unspool run java Nulls 2>&1", folder), "11\n");
  WriteFile(folder + "/agent.c",
            "int unspool_crash_install(void*); int Agent_OnLoad(void) { return "
            "unspool_crash_install(0); }");
  EXPECT_EQ(WithUnspool(R"(lib=${unspool%/*}/../lib
    gcc -shared -fPIC agent.c $lib/libunspool.so.0 -Wl,-rpath,$lib -o agent.so
    echo 'int unspool_crash_install(void*); void Java_Late_install(void) { unspool_crash_install(0); }' > late.c
    gcc -shared -fPIC late.c $lib/libunspool.so.0 -Wl,-rpath,$lib -o late.so
    echo 'class Late { static native void install(); public static void main(String[] a) { System.load(a[0]); install(); Nulls.main(a); } }' > Late.java
    javac Late.java
    java -agentpath:$PWD/agent.so Nulls 2>&1
    java Late $PWD/late.so 2>&1)",
                        folder),
            "11\n11\n");
}

TEST(Run, PassesInputOutputArgumentsAndStatusThrough) {
  const Outcome outcome = RunUnspool(
      {"run", "sh", "-c", "cat; printf '<%s>' \"$@\"; echo oops >&2; exit 42",
       "sh", "--help", "", "[a,b]", "--"},
      {.input = "typed\n"});
  EXPECT_EQ(outcome.status, 42);
  EXPECT_EQ(outcome.output, "typed\n<--help><><[a,b]><-->");
  EXPECT_EQ(outcome.errors, "oops\n");
  EXPECT_EQ(WithUnspool("$unspool run ls /proc/self/fd 7</dev/null"),
            WithUnspool("ls /proc/self/fd 7</dev/null"));
}

TEST(Run, KeepsAnExistingPreload) {
  EXPECT_EQ(
      WithUnspool(
          R"(echo 'int getuid(void) { return 4242; }' > a.c; gcc -shared -fPIC a.c -o a.so
    LD_PRELOAD=$PWD/a.so $unspool run id -ru)"),
      "4242\n");
}

TEST(Run, PassesSignalsOn) {
  EXPECT_EQ(WithUnspool(R"(mkfifo ready
    $unspool run bash -c 'trap "exit 9" TERM; echo > ready; while sleep 0.05; do :; done' &
    read < ready; kill $!; wait $! || echo $?
    $unspool run sh -c 'echo > ready; exec sleep 100' &
    read < ready; kill -USR1 $!; wait $! || echo $?)"),
            "9\n138\n");
  const std::string masks = "grep -E 'SigBlk|SigIgn' /proc/self/status";
  EXPECT_EQ(WithUnspool("trap '' HUP SEGV; $unspool run " + masks),
            WithUnspool("trap '' HUP SEGV; " + masks));
}

TEST(Run, SavesReportsAndDumpsOnASignal) {
  const std::string folder = MakeFolder();
  const Report report =
      ReportUnderRun({"--dump-signal", "usr2", "-o", folder, "--no-lines",
                      kUnmodified, "RaiseDumpSignal"},
                     0);
  EXPECT_THAT(report.Stack(), Contains("raise"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 2);
}

TEST(Run, FindsDebugFiles) {
  const std::string folder = MakeFolder();
  Shell(folder, "mkdir debug; cp '" + AbsolutePath(kUnmodified) +
                    "' debug/full; strip debug/full -o stripped");
  EXPECT_THAT(
      ReportUnderRun({"-d", folder + "/debug", folder + "/stripped", "Abort"},
                     128 + SIGABRT)
          .Stack(),
      Contains(EndsWith(PlaceOf("Abort"))));
}

TEST(Run, SaysThatAStaticProgramGetsNoReports) {
  EXPECT_THAT(
      WithUnspool("echo 'int main() { return 3; }' > a.c; gcc -static a.c; "
                  "$unspool run ./a.out 2>&1 || echo $?"),
      AllOf(HasSubstr("'./a.out' is statically linked"), EndsWith("\n3\n")));
}

TEST(Run, SaysThatASetuidProgramGetsNoReports) {
  struct stat status = {};
  if (stat("/usr/bin/su", &status) != 0 || (status.st_mode & S_ISUID) == 0)
    GTEST_SKIP() << "there is no setuid su";
  const std::string copy = MakeFolder() + "/copy";
  std::filesystem::copy_file("/usr/bin/true", copy);
  const bool is_made = chown(copy.c_str(), getuid() + 1, -1) == 0 &&
                       chmod(copy.c_str(), 04755) == 0;
  if (!is_made && status.st_uid == getuid())
    GTEST_SKIP() << "no program here is setuid to another user";
  EXPECT_THAT(
      RunUnspool({"run", is_made ? copy : "/usr/bin/su", "--version"}).errors,
      HasSubstr("is setuid"));
}

TEST(Run, RefusesWhatCannotWorkBeforeItStarts) {
  const auto expect = [](std::vector<std::string> arguments, int status,
                         const char* message) {
    const Outcome outcome = RunUnspool(std::move(arguments));
    EXPECT_EQ(outcome.status, status) << message;
    EXPECT_THAT(outcome.errors,
                AllOf(StartsWith("unspool: "), HasSubstr(message)));
    EXPECT_EQ(outcome.output, "");
  };
  expect({"run"}, 125, "no program is given");
  expect({"rnu"}, 2, "no subcommand 'rnu'");
  expect({"run", "--colour", "echo"}, 125, "--colour");
  expect({"run", "no-such\x1bprogram"}, 127,
         "'no-such\\x1bprogram': it is not on PATH");
  expect({"run", "/etc/passwd"}, 126, "Permission denied");
  expect({"run", "-o", "/no/such", "echo"}, 125,
         "--output-dir: cannot use '/no/such': No such file");
  expect({"run", "--dump-signal", "KILL", "echo"}, 125, "--dump-signal takes");
  expect({"run", "--lines-timeout", "0", "echo"}, 125, "--lines-timeout takes");
}

TEST(Command, HelpListsWhatThereIs) {
  EXPECT_THAT(
      RunUnspool({"--help"}).output,
      AllOf(ContainsRegex("\n  run +Run"), ContainsRegex("\n  symbolize +"),
            testing::Not(HasSubstr("helper"))));
  EXPECT_THAT(RunUnspool({"run", "--help"}).output,
              HasSubstr("-- PROGRAM [ARGS...]"));
}

}  // namespace
}  // namespace unspool::test
