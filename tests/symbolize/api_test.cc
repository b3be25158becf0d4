// The public calls, on the running process.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unspool/jit.h>

#include <filesystem>
#include <thread>
#include <unspool/symbolize.hpp>

#include "tests/jitreg/llvm/orc_jit.h"
#include "tests/jitreg/llvm/query_ir.h"
#include "tests/support/command.h"
#include "tests/support/library.h"
#include "tests/support/process.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::EndsWith;
using testing::Field;
using testing::HasSubstr;
using testing::Not;

auto At(const std::string& function, const std::string& file, uint32_t line) {
  return AllOf(Field(&Symbol::function, HasSubstr(function)),
               Field(&Symbol::file, EndsWith(file)),
               Field(&Symbol::line, line));
}

Trace<64> trace;
[[gnu::noinline]] void CaptureCaller() {
  trace.Capture(1);
  asm volatile("");
}

constexpr uint32_t kInlinedLine = __LINE__ + 1;
[[gnu::always_inline]] inline void Inlined() { CaptureCaller(); }

TEST(Live, AReturnAddressGivesTheLineOfTheCallAndItsInlineChain) {
  const uint32_t line = __LINE__ + 1;
  Inlined();
  const std::vector<Symbol> symbols = Symbolizer().Symbolize(trace[0]);
  ASSERT_THAT(symbols,
              ElementsAre(At("Inlined", "api_test.cc", kInlinedLine),
                          At("_Test::TestBody()", "api_test.cc", line)));
  EXPECT_THAT(symbols[1].linkage_name, testing::StartsWith("_ZN7unspool4test"));
  EXPECT_GT(symbols[0].column, 0);
  EXPECT_EQ(symbols[0].module, AbsolutePath("/proc/self/exe"));
  EXPECT_EQ(symbols[0].problem, "");
  EXPECT_EQ(
      Symbolizer().SymbolizeFile(symbols[0].module, symbols[0].offset)[0].line,
      kInlinedLine);
}

TEST(Live, OneLinePrintsTheStack) {
  const std::string path = MakeFolder() + "/stack";
  std::FILE* stream = std::fopen(path.c_str(), "w");
  const int line = __LINE__ + 1;
  PrintStack(stream);
  std::fclose(stream);
  const std::string text = ReadFile(path);
  EXPECT_THAT(text,
              ContainsRegex("#0 [^\n]*TestBody\\(\\) at [^\n]*api_test.cc:" +
                            std::to_string(line) + ":"));
  EXPECT_THAT(text,
              AllOf(HasSubstr(" main "), HasSubstr(" start-up calls "),
                    Not(HasSubstr("incomplete")), Not(HasSubstr("PrintStack")),
                    Not(HasSubstr("\x1b"))));
}

TEST(Live, ATraceThatIsCutSaysSo) {
  Trace<2> two;
  two.Capture();
  EXPECT_THAT(Symbolizer().Format(two),
              EndsWith("The stack is incomplete: buffer full.\n"));
}

TEST(Live, LibcHasItsPublicNames) {
  const Library libc("libc.so.6");
  for (const char* name : {"abort", "malloc", "qsort", "write"}) {
    const Symbol symbol =
        Symbolizer()
            .Symbolize(reinterpret_cast<uintptr_t>(libc.Get<void>(name)), false)
            .back();
    EXPECT_EQ(symbol.function, name);
    EXPECT_THAT(symbol.file, EndsWith(".c"));
  }
}

TEST(Live, TheVdsoIsNamed) {
  void* vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (vdso == nullptr) GTEST_SKIP() << "this kernel has no vDSO";
  const auto symbols = Symbolizer().Symbolize(
      reinterpret_cast<uintptr_t>(dlsym(vdso, "__vdso_clock_gettime")), false);
  EXPECT_THAT(symbols.back().function, EndsWith("clock_gettime"));
  EXPECT_EQ(symbols.back().module, "[vdso]");
}

TEST(Live, AnAddressInNothingGivesOneEmptySymbol) {
  for (const uintptr_t address : {uintptr_t{0}, uintptr_t{8}, UINTPTR_MAX}) {
    EXPECT_THAT(Symbolizer().Symbolize(address, true),
                ElementsAre(AllOf(Field(&Symbol::function, ""),
                                  Field(&Symbol::module, ""))));
  }
}

TEST(Live, RegisteredCodeHasItsNameAndBytecodeIndex) {
  const std::vector<char> memory(64);
  const unspool_jit_position position = {0, 17};
  unspool_jit_code code = {};
  code.size = sizeof code;
  code.start = memory.data();
  code.code_size = memory.size();
  code.name = "lua:fib";
  code.positions = &position;
  code.position_count = 1;
  unspool_jit_handle handle = 0;
  ASSERT_EQ(unspool_jit_register(&code, &handle), UNSPOOL_JIT_OK);
  const auto address = reinterpret_cast<uintptr_t>(&memory[5]);
  EXPECT_THAT(Symbolizer().Symbolize(address, false),
              ElementsAre(AllOf(Field(&Symbol::function, "lua:fib"),
                                Field(&Symbol::bytecode_index, 17),
                                Field(&Symbol::is_generated, true))));
  unspool_jit_unregister(handle);
  EXPECT_EQ(Symbolizer().Symbolize(address, false)[0].function, "");
}

TEST(Live, OrcCodeHasItsLinesAndInlineChain) {
  for (const Linker linker : {Linker::kRtdyld, Linker::kJitLink}) {
    for (const Audience audience : {Audience::kUnspool, Audience::kGdb}) {
      OrcJit jit(linker, audience);
      jit.Add("query", kQueryIr);
      const int64_t row = 1;
      reinterpret_cast<QueryFunction*>(jit.Lookup("scan_table"))(&row,
                                                                 CaptureCaller);
      EXPECT_THAT(Symbolizer().Symbolize(trace[0]),
                  ElementsAre(At("load_price", "/queries/query.sql", 7),
                              At("filter_row", "/queries/query.sql", 3)));
      EXPECT_THAT(Symbolizer().Symbolize(trace[1]),
                  ElementsAre(At("scan_table", "/queries/query.sql", 2)));
    }
  }
}

class Replaced : public testing::TestWithParam<const char*> {
 protected:
  // The two differ in their name and line alone.
  void Build(const std::string& name, int line) const {
    WriteFile(folder_ + "/a.c",
              std::string(line - 1, '\n') + "static int " + name +
                  "(void) { return 1; }\nvoid* pointer = " + name + ";");
    Shell(folder_, std::string("gcc -g -shared -fPIC a.c -o new.so ") +
                       GetParam() + "; mv new.so lib.so");
  }

  static Symbol Name(const Library& library, const Symbolizer& symbolizer) {
    return symbolizer.Symbolize(*library.Get<uintptr_t>("pointer"), false)[0];
  }

  const std::string folder_ = MakeFolder();
};

TEST_P(Replaced, FileGivesNoWrongName) {
  Build("old_name", 3);
  const Library library(folder_ + "/lib.so");
  Build("new_name", 9);
  const Symbol symbol = Name(library, Symbolizer(std::vector<std::string>{}));
  EXPECT_THAT(symbol,
              AllOf(Field(&Symbol::function, ""), Field(&Symbol::line, 0),
                    Field(&Symbol::problem, HasSubstr("lib.so"))));
  Shell(folder_, "rm lib.so");
  EXPECT_EQ(Name(library, Symbolizer(std::vector<std::string>{})).function, "");
}

TEST_P(Replaced, LibraryThatIsLoadedAgainGetsItsNewNames) {
  const Symbolizer symbolizer(std::vector<std::string>{});
  Build("old_name", 3);
  EXPECT_THAT(Name(Library(folder_ + "/lib.so"), symbolizer),
              At("old_name", "a.c", 3));
  Build("new_name", 9);
  EXPECT_THAT(Name(Library(folder_ + "/lib.so"), symbolizer),
              At("new_name", "a.c", 9));
}

INSTANTIATE_TEST_SUITE_P(, Replaced,
                         testing::Values("-Wl,--build-id",
                                         "-Wl,--build-id=none"));

TEST(Live, ADeletedLibraryIsNamedFromItsDebugFile) {
  const std::string folder = MakeFolder();
  Shell(folder,
        "echo 'int kept(void) { return 1; }' > a.c; gcc -g -shared -fPIC "
        "-Wl,--build-id a.c -o lib.so; mkdir store; cp lib.so store");
  const Library library(folder + "/lib.so");
  Shell(folder, "rm lib.so");
  const Symbolizer symbolizer({folder + "/store"});
  EXPECT_THAT(
      symbolizer.Symbolize(
          reinterpret_cast<uintptr_t>(library.Get<void>("kept")), false),
      ElementsAre(At("kept", "a.c", 1)));
}

TEST(Live, KeepsNoDescriptorAndRecoversFromAShortage) {
  const auto open_count = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"),
                         {});
  };
  const auto before = open_count();
  const Symbolizer symbolizer(std::vector<std::string>{});
  CaptureCaller();
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit none = {0, limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const Symbol starved = symbolizer.Symbolize(trace[0])[0];
  setrlimit(RLIMIT_NOFILE, &limit);
  EXPECT_THAT(starved.problem, HasSubstr("Too many open files"));
  EXPECT_THAT(symbolizer.Symbolize(trace[0])[0].function,
              HasSubstr("TestBody"));
  EXPECT_EQ(open_count(), before);
}

TEST(Live, ServesThreadsAndForkedChildrenAtOnce) {
  CaptureCaller();
  const std::string expected = Symbolizer().Format(trace);
  std::vector<std::jthread> threads(2);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested())
        ASSERT_EQ(Symbolizer().Format(trace), expected);
    });
  }
#ifndef __SANITIZE_ADDRESS__  // Its allocator does not survive such a fork.
  for (int i = 0; i < 10; ++i)
    EXPECT_EQ(WaitFor(StartChild(
                  [&] { return Symbolizer().Format(trace) != expected; })),
              ExitedWith(0));
#endif
  EXPECT_EQ(Symbolizer().Format(trace), expected);
}

TEST(Arguments, ThatAreBadAreRefusedWithTheCause) {
  unspool_symbolizer_options options = {};
  EXPECT_EQ(unspool_symbolizer_create(&options), nullptr);
  EXPECT_EQ(errno, EINVAL);
  options = {sizeof options, nullptr, 1, 0};
  EXPECT_EQ(unspool_symbolizer_create(&options), nullptr);
  EXPECT_EQ(unspool_print_stack(nullptr), EINVAL);
  EXPECT_THAT(Symbolizer().SymbolizeFile("/no/such/file", 1)[0].problem,
              HasSubstr("No such file"));
  EXPECT_THAT(Symbolizer().SymbolizeFile("/", 1)[0].problem,
              HasSubstr("not a regular file"));
  EXPECT_THAT(
      Symbolizer().SymbolizeFile("/proc/self/exe", 1, {1, 2})[0].problem,
      HasSubstr("another build"));
}

}  // namespace
}  // namespace unspool::test
