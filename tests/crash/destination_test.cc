// A report reaches a log in one piece, and nothing else.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "tests/crash/report.h"

namespace unspool::test {
namespace {

using namespace std::string_literals;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

constexpr char kEnd[] = "*** End of report ***";

struct FileCase {
  const char* scenario;
  int mode;
  std::vector<std::string> variables = {};
  std::string contents = "first line\n";
};

// What the file holds after the crash.
std::string CrashOver(const FileCase& file) {
  const std::string path = MakeFolder() + "/file";
  WriteFile(path, file.contents);
  std::vector<std::string> variables = file.variables;
  variables.insert(variables.end(), {"FLAGS=8", "FILE=" + path,
                                     "MODE=" + std::to_string(file.mode)});
  const Outcome outcome = RunScenario(file.scenario, variables);
  EXPECT_EQ(outcome.status, -SIGSEGV) << outcome.errors;
  return ReadFile(path);
}

TEST(Destination, IsNeverADataFile) {
  const FileCase kCases[] = {
      {"FileTakesNumber", O_RDWR, {"OFFSET=0"}},
      {"FileTakesNumber", O_RDWR},
      {"FileTakesNumber", O_WRONLY, {"OFFSET=3"}},
      {"FileTakesNumber", O_WRONLY | O_APPEND | O_CLOEXEC},
      {"FileTakesNumber", O_WRONLY | O_APPEND, {}, "record\0\1"s},
      {"FileHadNumber", O_RDWR, {"OFFSET=0"}},
      {"FileHadNumber", O_RDWR, {}, "record\0\1"s}};
  for (const FileCase& file : kCases)
    EXPECT_EQ(CrashOver(file), file.contents) << &file - kCases;
}

TEST(Destination, IsTheEndOfALog) {
  const FileCase kCases[] = {
      {"FileTakesNumber", O_WRONLY | O_APPEND, {"OFFSET=0"}},
      {"FileTakesNumber", O_RDWR | O_APPEND},
      {"FileTakesNumber", O_WRONLY},
      {"FileHadNumber", O_WRONLY, {"OFFSET=0"}},
      {"FileHadNumber", O_RDWR},
      {"FileHadNumber", O_RDWR, {"OFFSET=0", "NUMBER=9", "DESCRIPTOR=9"}}};
  for (const FileCase& file : kCases) {
    const std::string log = CrashOver(file);
    EXPECT_THAT(log, StartsWith("first line\n\n*** Crash")) << &file - kCases;
    EXPECT_THAT(log, EndsWith(kEnd + "\n"s)) << &file - kCases;
  }
}

TEST(Destination, IsStandardErrorIfTheGivenDescriptorIsReused) {
  const std::string folder = MakeFolder();
  const auto crash = [&](int mode) {
    WriteFile(folder + "/file", "text\n");
    Shell(folder, "FLAGS=8 DESCRIPTOR=9 NUMBER=9 FILE=file MODE=" +
                      std::to_string(mode) + " " + CrashVariables()[0] + " " +
                      AbsolutePath(kLinked) +
                      " FileTakesNumber 9>log 2>errors || true");
  };
  crash(O_WRONLY);
  EXPECT_EQ(ReadFile(folder + "/file"), "text\n");
  EXPECT_THAT(ReadFile(folder + "/errors"), HasSubstr(kEnd));
  crash(O_WRONLY | O_APPEND);
  EXPECT_THAT(ReadFile(folder + "/file"), HasSubstr(kEnd));
}

TEST(Destination, ThatIsLockedStaysLockedAndUnchanged) {
  const std::string path = MakeFolder() + "/file";
  WriteFile(path, "text\n");
  EXPECT_EQ(RunScenario("LockedFileTakesNumber",
                        {"FLAGS=8", "FILE=" + path,
                         "MODE=" + std::to_string(O_RDWR | O_APPEND),
                         "DUMP_SIGNAL=" + std::to_string(SIGUSR2)})
                .output,
            "locked\n");
  EXPECT_EQ(ReadFile(path), "text\n");
}

TEST(Destination, IsALogsStreamButNeverAClients) {
  const auto received = [](std::vector<std::string> variables) {
    variables.emplace_back("FLAGS=8");
    return RunScenario("StreamTakesNumber", variables).output;
  };
  EXPECT_THAT(received({"KIND=pipe"}), HasSubstr(kEnd));
  EXPECT_THAT(received({"KIND=terminal"}), HasSubstr(kEnd));
  EXPECT_THAT(received({"KIND=unix", "EARLY=1"}), HasSubstr(kEnd));
  EXPECT_THAT(received({"KIND=tcp", "EARLY=1", "DESCRIPTOR=2"}),
              HasSubstr(kEnd));
  for (const char* kind : {"KIND=unix", "KIND=tcp", "KIND=master"})
    EXPECT_EQ(received({kind}), "signal 11\n") << kind;
  EXPECT_EQ(received({"KIND=tcp", "EARLY=1"}), "signal 11\n");
}

// "(" for each title, and ")" for each last line.
std::string OutlineOf(const std::string& log) {
  std::string outline;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("*** Crash report")) outline += '(';
    if (line.starts_with(kEnd)) outline += ')';
  }
  return outline;
}

TEST(Turns, KeepReportsApartInFilesPipesAndTerminals) {
  const std::string program = AbsolutePath(kLinked) + " ProcessesCrashTogether";
  // It holds back the body of a report while the other processes crash.
  const std::string helper = "HELPER=" + HelperScript("exec /bin/sleep 0.05");
  for (const std::string& command :
       {program + " 2>&1", program + " 2>&1 | cat",
        "script -qec '" + program + "' /dev/null"}) {
    const auto log = [&](const char* flags) {
      return RunCommand(
                 {"sh", "-c", command},
                 {.variables = CrashVariables({flags, helper, "NO_COLOR=1"})})
          .output;
    };
    EXPECT_EQ(OutlineOf(log("FLAGS=0")), "()()()()") << command;
    EXPECT_EQ(ReportsIn(log("FLAGS=9")).size(), 4) << command;
  }
}

TEST(Turns, AreNotLostWithAProcessThatIsKilled) {
  const std::string crash = AbsolutePath(kLinked) + " NullWrite";
  // A lock that was left behind would outlast the time limit of the command.
  const Outcome outcome =
      RunCommand({"sh", "-c",
                  "HELPER=" + HelperScript("kill -KILL $PPID") + " " + crash +
                      "; FLAGS=8 TIMEOUT_MS=100000 " + crash},
                 {.variables = CrashVariables(), .timeout_seconds = 30});
  EXPECT_EQ(OutlineOf(outcome.errors), "(()");
}

TEST(Turns, AreNotAwaitedForEver) {
  // The first is a report that is stuck, and the second some other program.
  for (const off_t start : {INT64_MAX - 1, off_t{0}}) {
    const std::string path = MakeFolder() + "/log";
    const int log = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const flock lock = {F_WRLCK, SEEK_SET, start, 0, 0};
    ASSERT_EQ(fcntl(log, F_SETLK, &lock), 0);
    RunScenario("FileHadNumber", {"FLAGS=8", "TIMEOUT_MS=1", "FILE=" + path,
                                  "MODE=" + std::to_string(O_WRONLY)});
    close(log);
    EXPECT_EQ(OutlineOf(ReadFile(path)), "()") << start;
  }
}

}  // namespace
}  // namespace unspool::test
