// Exceptions in reports, and throw sites in programs, with each C++ runtime.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <map>

#include "tests/crash/report.h"
#include "tests/support/source_line.h"

namespace unspool::test {
namespace {

using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

constexpr char kSource[] = "tests/crash/exceptions/program.cc";
constexpr char kMessage[] = "no such table: \"orders\"\n\x1b[2J";

std::string At(const std::string& mark) {
  return "program.cc:" + std::to_string(LineOf(kSource, "// mark: " + mark));
}

// Each object is compiled once. "" if that runtime is not here.
std::string Build(const std::string& runtime, const std::string& defines,
                  const std::string& link) {
  static const std::string folder = MakeFolder();
  static std::map<std::string, std::string> objects;
  static std::map<std::string, std::string> programs;
  std::string& program = programs[runtime + defines + link];
  if (!program.empty()) return program;
  std::string compiler = "g++";
  if (runtime == "libcxx") {
    const std::string llvm = ToolPath("libc++/usr/lib/llvm-19");
    if (llvm.empty()) return "";
    compiler = "clang++-19 -Qunused-arguments -nostdinc++ -isystem " + llvm +
               "/include/c++/v1 -stdlib=libc++ -L" + llvm +
               "/lib -Wl,--disable-new-dtags,-rpath," + llvm + "/lib";
  }
  std::string& object = objects[compiler + defines];
  if (object.empty()) {
    object = folder + "/" + std::to_string(objects.size()) + ".o";
    Shell(".", compiler + " -std=c++17 -O1 -g -Iinclude -c " + kSource + " " +
                   defines + " -o " + object);
  }
  const std::map<std::string, std::string> flags = {
      {"static_libstdcxx", " -static-libstdc++"}, {"static", " -static"}};
  program = folder + "/program" + std::to_string(programs.size());
  Shell(".", compiler + " -pthread " + object + " " + link +
                 (flags.contains(runtime) ? flags.at(runtime) : "") + " -o " +
                 program);
  return program;
}

class Uncaught : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    program_ = Build(GetParam(), "", "");
    if (program_.empty()) GTEST_SKIP() << "./dev test has not fetched libc++";
  }

  Report ReportOn(const std::string& way) const {
    const Outcome outcome = RunUnspool({"run", "--json", "--", program_, way});
    EXPECT_EQ(outcome.status, 128 + SIGABRT) << outcome.errors;
    return ReportsIn(outcome.errors).at(0);
  }

  std::string program_;
};

INSTANTIATE_TEST_SUITE_P(With, Uncaught,
                         testing::Values("libstdcxx", "static_libstdcxx",
                                         "libcxx"),
                         [](const auto& test) { return test.param; });

TEST_P(Uncaught, HasItsTypeMessageAndFirstThrowSite) {
  for (const std::string way :
       {"uncaught", "rethrown", "future", "thread", "noexcept"}) {
    const Report report = ReportOn(way);
    SCOPED_TRACE(way);
    EXPECT_EQ(report["/crash/cause"], "abort");
    EXPECT_EQ(report["/crash/description"],
              way == "noexcept"
                  ? "an exception left a noexcept function or a destructor"
                  : "uncaught exception");
    ASSERT_EQ(report.Count("/crash/exceptions"), 1) << report;
    EXPECT_EQ(report["/crash/exceptions/0/type"], "shop::QueryError");
    EXPECT_EQ(report["/crash/exceptions/0/message"], kMessage);
    EXPECT_EQ(report.StackOf("/crash/exceptions/0").at(0),
              "shop::OpenTable() " + At("OpenTable"));
    EXPECT_EQ(report["/crash/exceptions/0/is_complete"], "true");
  }
}

TEST_P(Uncaught, HasThoseNestedInIt) {
  const Report report = ReportOn("nested");
  ASSERT_EQ(report.Count("/crash/exceptions"), 2) << report;
  EXPECT_EQ(report["/crash/exceptions/0/type"], "std::logic_error");
  EXPECT_EQ(report["/crash/exceptions/0/message"], "outer");
  EXPECT_THAT(report.StackOf("/crash/exceptions/0"),
              Contains(EndsWith(At("Nest"))));
  EXPECT_EQ(report["/crash/exceptions/1/message"], kMessage);
  EXPECT_THAT(report.StackOf("/crash/exceptions/1").at(0),
              EndsWith(At("OpenTable")));
}

TEST_P(Uncaught, MayBeOfAnyType) {
  for (const auto& [way, type, message] :
       std::vector<std::array<std::string, 3>>{
           {"mixed", "shop::Mixed", "mixed"},
           {"int", "int", ""},
           {"text", "char const*", "out of paper"}}) {
    const Report report = ReportOn(way);
    EXPECT_EQ(report["/crash/exceptions/0/type"], type);
    EXPECT_EQ(report["/crash/exceptions/0/message"], message);
    EXPECT_THAT(report.StackOf("/crash/exceptions/0").at(0),
                EndsWith(At("Throw")));
  }
  const Report report = ReportOn("library");
  EXPECT_EQ(report["/crash/exceptions/0/type"], "std::out_of_range");
  EXPECT_THAT(report.StackOf("/crash/exceptions/0"),
              Contains(EndsWith(At("at"))));
}

TEST_P(Uncaught, AHostileWhatLosesNothingElse) {
  for (const std::string way : {"faults", "hangs", "aborts", "exits"}) {
    const Report report = ReportOn(way);
    EXPECT_EQ(report["/crash/exceptions/0/type"], "shop::Hostile") << way;
    EXPECT_EQ(report["/crash/exceptions/1/message"], kMessage);
    EXPECT_THAT(report["/notes/0"], HasSubstr("calling what()"));
    EXPECT_THAT(report.Stack(), Contains(StartsWith("main program.cc:")));
  }
}

TEST_P(Uncaught, IsNotBlamedForOtherAborts) {
  const Report handled = ReportOn("handled");
  EXPECT_EQ(handled["/crash/description"], "abort was called");
  EXPECT_EQ(handled.Count("/crash/exceptions"), 0);
  const Report none = ReportOn("none");
  EXPECT_EQ(none["/crash/description"], "std::terminate was called");
  EXPECT_EQ(none.Count("/crash/exceptions"), 0);
}

TEST_P(Uncaught, IsInTheSavedTextAndCanBeSymbolizedLater) {
  const std::string folder = MakeFolder();
  RunUnspool({"run", "--no-lines", "-o", folder, "--", program_, "future"});
  EXPECT_THAT(
      Shell(folder, "cat *.txt"),
      HasSubstr(
          R"(Exception:   shop::QueryError: "no such table: "orders"\x0a\x1b[2J")"));
  EXPECT_THAT(Shell(folder, UnspoolPath() +
                                " symbolize *.txt | grep -A1 'was thrown at:'"),
              HasSubstr(At("OpenTable")));
  EXPECT_THAT(Report(Shell(folder, UnspoolPath() + " symbolize *.json"))
                  .StackOf("/crash/exceptions/0")
                  .at(0),
              EndsWith(At("OpenTable")));
}

class Caught : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(With, Caught,
                         testing::Values("libstdcxx", "static_libstdcxx",
                                         "static", "libcxx"),
                         [](const auto& test) { return test.param; });

TEST_P(Caught, HasItsThrowSiteWithTheLibrary) {
  const std::string lib =
      std::filesystem::path(UnspoolPath()).parent_path().parent_path() / "lib";
  const std::string program = Build(
      GetParam(), "-DASKS_FOR_SITES",
      GetParam() == "static"
          ? "-Wl,--wrap=_Unwind_RaiseException,-u,__wrap__Unwind_"
            "RaiseException " +
                lib + "/libunspool_exceptions.a " + lib + "/libunspool.a"
          : "-no-pie -Wl,--no-as-needed,-rpath," + lib + " " + lib +
                "/libunspool_exceptions.so.0 " + lib + "/libunspool.so.0");
  if (program.empty()) GTEST_SKIP() << "./dev test has not fetched libc++";
  const auto first_line = [&](const std::string& command) {
    return Shell(".", command + " | head -n 1 | llvm-addr2line-19 -se " +
                          program + " | cut -d ' ' -f 1");
  };
  for (const auto& [way, mark] :
       std::map<std::string, std::string>{{"uncaught", "OpenTable"},
                                          {"rethrown", "OpenTable"},
                                          {"future", "OpenTable"},
                                          {"int", "Throw"}})
    EXPECT_EQ(first_line(program + " " += way), At(mark) + "\n") << way;
  if (GetParam() != "static") {
    EXPECT_EQ(first_line(UnspoolPath() + " run -- " + program + " future"),
              At("OpenTable") + "\n");
  }
}

// Each plugin brings another unwinder, out of the program's scope.
TEST(Plugins, OfAProgramInCThrowThroughTheirOwnUnwinders) {
  const std::string llvm = ToolPath("libc++/usr/lib/llvm-19");
  if (llvm.empty()) GTEST_SKIP() << "./dev test has not fetched libc++";
  const std::string folder = MakeFolder();
  WriteFile(folder + "/plugin.cc", R"(
    extern "C" int Catch() { try { throw 7; } catch (int value) { return value; } }
    extern "C" void Die() { throw "lost"; })");
  WriteFile(folder + "/host.c", R"(
    #include <dlfcn.h>
    #include <stdio.h>
    int main(int count, char** names) {
      void* last = 0;
      for (int i = 1; i < count; ++i) {
        last = dlopen(names[i], RTLD_LAZY);
        for (int round = 0; round < 2; ++round) printf("%d", ((int (*)(void))dlsym(last, "Catch"))());
      }
      fflush(stdout);
      ((void (*)(void))dlsym(last, "Die"))();
    })");
  Shell(folder,
        "gcc host.c -o host && g++ -g -shared -fPIC plugin.cc -o gnu.so && "
        "clang-19 -g -shared -fPIC plugin.cc -o llvm.so -nodefaultlibs "
        "-Wl,--disable-new-dtags,-rpath," +
            llvm + "/lib " + llvm + "/lib/libc++abi.so.1 " + llvm +
            "/lib/libunwind.so.1");
  const Outcome outcome =
      RunUnspool({"run", "--json", "--", folder + "/host", folder + "/gnu.so",
                  folder + "/llvm.so", folder + "/gnu.so"});
  EXPECT_EQ(outcome.output, "777777");
  const Report report = ReportsIn(outcome.errors).at(0);
  EXPECT_EQ(report["/crash/exceptions/0/message"], "lost");
  EXPECT_EQ(report.StackOf("/crash/exceptions/0").at(0), "Die plugin.cc:3");
}

// The first throw from each place does the most work.
TEST(Throw, NeedsNoMoreStackUnderRunThanAlone) {
  const std::string folder = MakeFolder();
  WriteFile(folder + "/depth.cc", R"(
    #include <ucontext.h>
    #include <cstdio>
    static char stack[1 << 16];
    static void Body() { try { throw 1; } catch (int) {} }
    int main() {
      ucontext_t fiber, back;
      getcontext(&fiber);
      fiber.uc_stack = {stack, 0, sizeof stack};
      fiber.uc_link = &back;
      makecontext(&fiber, Body, 0);
      swapcontext(&back, &fiber);
      int unused = 0;
      while (stack[unused] == 0) ++unused;
      std::printf("%zu", sizeof stack - unused);
    })");
  Shell(folder, "g++ -O1 depth.cc -o depth");
  EXPECT_LE(std::stoi(Shell(
                folder, "LD_BIND_NOW=1 " + UnspoolPath() + " run -- ./depth")),
            std::stoi(Shell(folder, "LD_BIND_NOW=1 ./depth")));
}

}  // namespace
}  // namespace unspool::test
