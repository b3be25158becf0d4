// The installed library in a program that is built with ThreadSanitizer.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>

#include "tests/crash/report.h"

namespace unspool::test {
namespace {

using testing::ContainsRegex;

class ThreadSanitizer : public testing::TestWithParam<const char*> {};

TEST_P(ThreadSanitizer, AndTheHandlerBothKeepTheStack) {
  const std::string folder = MakeFolder();
  const std::string libraries =
      std::filesystem::path(UnspoolPath()).parent_path() / "../lib";
  WriteFile(folder + "/a.c", R"(#include <stdlib.h>
      int unspool_crash_install(const void*);
      int main(int argc, char** argv) {
        if (unspool_crash_install(NULL) != 0) return 1;
        if (argc > 1) abort();
        *(volatile int*)16 = 0;
      })");
  Shell(folder, std::string(GetParam()) + " -g -fsanitize=thread a.c " +
                    libraries + "/libunspool.so.0 -Wl,-rpath," + libraries);
  const std::string program = folder + "/a.out";

  // The sanitizer's handler is the earlier one, and ends the process.
  EXPECT_THAT(RunCommand({program}).errors,
              ContainsRegex("ThreadSanitizer: SEGV.*#0 [^\n]*main"));

  const Outcome fault =
      RunCommand({program}, {.variables = {"TSAN_OPTIONS=handle_segv=0"}});
  EXPECT_EQ(fault.status, -SIGSEGV);
  EXPECT_THAT(fault.errors, ContainsRegex("#0 [^\n]*main [^\n]*a.c:6"));

  const Outcome aborted = RunCommand({program, "abort"});
  EXPECT_EQ(aborted.status, -SIGABRT);
  EXPECT_THAT(aborted.errors, ContainsRegex("main [^\n]*a.c:5.*End of report"));
}

INSTANTIATE_TEST_SUITE_P(Compilers, ThreadSanitizer,
                         testing::Values("gcc", "clang"));

}  // namespace
}  // namespace unspool::test
