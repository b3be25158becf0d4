// libunspool_backtrace, against the functions of glibc that it stands in for.
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>
#include <unspool/jit.h>

#include <atomic>

#include "tests/support/command.h"
#include "tests/support/library.h"
#include "tests/support/signals.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int unw_backtrace(void** array, int size);

namespace unspool::test {
namespace {

using Pcs = std::vector<void*>;

template <typename Function>
Function* Glibcs(Function* ours, const char* name) {
  auto* theirs = Library("libc.so.6").Get<Function>(name);
  EXPECT_NE(theirs, ours);
  return theirs;
}

// By each of the three, from one call instruction.
std::array<Pcs, 3> Traces() {
  const std::array functions = {Glibcs(backtrace, "backtrace"), &backtrace,
                                &unw_backtrace};
  std::array<Pcs, 3> traces;
  for (std::atomic<int> i = 0; i < 3; ++i) {
    traces[i].resize(100);
    traces[i].resize(functions[i](traces[i].data(), 100));
  }
  return traces;
}

std::vector<std::string> Lines(decltype(&backtrace_symbols) function,
                               const Pcs& pcs) {
  char** const lines = function(pcs.data(), static_cast<int>(pcs.size()));
  std::vector<std::string> copies(lines, lines + pcs.size());
  std::free(lines);
  return copies;
}

std::string Written(decltype(&backtrace_symbols_fd) function, const Pcs& pcs) {
  const std::string path = MakeFolder() + "/lines";
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT, 0600);
  function(pcs.data(), static_cast<int>(pcs.size()), descriptor);
  close(descriptor);
  return ReadFile(path);
}

TEST(Backtrace, GivesGlibcsTraceAndText) {
  const Library library(AbsolutePath(FixturePath("gcc_O2_nofp.so")));
  CallThrough(library.Get<Relay>("Recursive"), [] {
    RunInHandler([](ucontext_t& /*context*/) {
      const std::array<Pcs, 3> traces = Traces();
      EXPECT_GT(traces[0].size(), 10U);
      EXPECT_EQ(traces[1], traces[0]);
      EXPECT_EQ(traces[2], traces[0]);

      // glibc calls the program by argv[0], and unspool by its real path.
      Pcs pcs = traces[0];
      std::erase_if(
          pcs, [](void* pc) { return IsIn(AddressOf(pc), "backtrace_test"); });
      pcs.push_back(reinterpret_cast<void*>(0x1234));
      EXPECT_EQ(Lines(backtrace_symbols, pcs),
                Lines(Glibcs(backtrace_symbols, "backtrace_symbols"), pcs));
      EXPECT_EQ(
          Written(backtrace_symbols_fd, pcs),
          Written(Glibcs(backtrace_symbols_fd, "backtrace_symbols_fd"), pcs));
      EXPECT_THAT(Written(backtrace_symbols_fd, pcs),
                  testing::HasSubstr("gcc_O2_nofp.so(Recursive+0x"));
    });
  });
}

TEST(Backtrace, NamesGeneratedCode) {
  const std::string name(2000, 'n');
  unspool_jit_code code = {};
  code.size = sizeof code;
  code.start = reinterpret_cast<void*>(0x1000);
  code.code_size = 16;
  code.name = name.c_str();
  unspool_jit_handle handle = 0;
  ASSERT_EQ(unspool_jit_register(&code, &handle), UNSPOOL_JIT_OK);
  EXPECT_THAT(Lines(backtrace_symbols, {reinterpret_cast<void*>(0x1010)}),
              testing::ElementsAre("[JIT](" + name.substr(0, 1023) +
                                   "+0x10) [0x1010]"));
  EXPECT_THAT(Lines(backtrace_symbols, {}), testing::IsEmpty());
}

// A program that knows nothing of unspool.
TEST(Backtrace, CanBePreloaded) {
  const std::string folder = MakeFolder();
  WriteFile(folder + "/a.c",
            "#include <execinfo.h>\nint main(void) { void* a[9]; "
            "backtrace_symbols_fd(a, backtrace(a, 9), 1); }");
  Shell(folder, "gcc -rdynamic a.c");
  const Outcome outcome = RunCommand(
      {folder + "/a.out"},
      {.variables = {
           "LD_DEBUG=bindings",
           "LD_PRELOAD=" +
               AbsolutePath("cli/tree/lib/libunspool_backtrace.so.0")}});
  EXPECT_THAT(
      outcome.output,
      testing::MatchesRegex(
          ".*a.out\\(main\\+0x.*__libc_start_main.*a.out\\(_start\\+0x.*"));
  EXPECT_THAT(outcome.errors,
              testing::HasSubstr(
                  "libunspool_backtrace.so.0 [0]: normal symbol `backtrace'"));
}

}  // namespace
}  // namespace unspool::test
