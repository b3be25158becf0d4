// The crash handler on AArch64, in a child that really dies.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>
#include <unspool/crash.h>

#include <thread>

#include "tests/support/command.h"
#include "tests/support/process.h"

namespace unspool::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

volatile int depth = 0;

[[gnu::noinline]] void WriteToNull() {
  *reinterpret_cast<volatile int*>(depth + 8L) = 1;
}
[[gnu::noinline]] void CallNull() {
  reinterpret_cast<void (*)()>(+depth * 1L)();
}
[[gnu::noinline]] void Trap() { __builtin_trap(); }
[[gnu::noinline]] void Abort() { std::abort(); }

[[gnu::noinline]] void Recurse() {
  volatile char room[512] = {};
  if (depth >= 0) Recurse();
  depth = room[0];
}

void OverflowAThread() {
  std::thread([] {
    unspool_crash_prepare_thread();
    Recurse();
  }).join();
}

std::string ReportOf(void (*crash)(), int signal) {
  const std::string path = MakeFolder() + "/report";
  const pid_t child = StartChild([&] {
    const rlimit none = {};
    setrlimit(RLIMIT_CORE, &none);
    const unspool_crash_options options = {
        sizeof options,
        UNSPOOL_CRASH_NO_HELPER,
        open(path.c_str(), O_WRONLY | O_CREAT, 0600),
        nullptr,
        nullptr,
        0,
        0};
    if (unspool_crash_install(&options) == 0) crash();
    return 1;
  });
  EXPECT_EQ(WaitFor(child), "died of signal " + std::to_string(signal));
  const std::string report = ReadFile(path);
  EXPECT_THAT(report, HasSubstr("*** End of report ***"));
  return report;
}

TEST(Crash, NullDereference) {
  const std::string report = ReportOf(WriteToNull, SIGSEGV);
  EXPECT_THAT(report, HasSubstr("null dereference: access to 0x8"));
  EXPECT_THAT(report, ContainsRegex("Instruction: .inst 0xb9"));
  EXPECT_THAT(report, ContainsRegex("x30 0x"));
  EXPECT_THAT(report,
              ContainsRegex("#0 [^\n]*::WriteToNull\\(\\)[^\n]*\n  #1 "
                            "[^\n]*::ReportOf.* main .* start-up calls "));
}

TEST(Crash, CallToNull) {
  const std::string report = ReportOf(CallNull, SIGSEGV);
  EXPECT_THAT(report, HasSubstr("jump to a bad address: 0x0"));
  EXPECT_THAT(report, ContainsRegex("#1 [^\n]*::CallNull\\(\\).* main "));
}

TEST(Crash, TrapAndAbort) {
  EXPECT_THAT(ReportOf(Trap, SIGTRAP),
              ContainsRegex("trap instruction.*#0 [^\n]*::Trap\\(\\).* main "));
  EXPECT_THAT(ReportOf(Abort, SIGABRT),
              ContainsRegex("abort was called.*::Abort\\(\\).* main "));
}

TEST(Crash, StackOverflow) {
  const std::string report = ReportOf(OverflowAThread, SIGSEGV);
  EXPECT_THAT(report, ContainsRegex("stack overflow.*::Recurse\\(\\)"));
  EXPECT_LT(report.size(), 10'000U) << "the recursion is not folded";
}

}  // namespace
}  // namespace unspool::test
