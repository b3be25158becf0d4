// unspool stack --core, on cores from the kernel and from GDB.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>

#include "tests/cli/stack/stacks.h"
#include "tests/support/child.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Empty if the kernel sends its cores elsewhere.
std::string CoreFromKernel(const std::string& command) {
  const std::string folder = AbsolutePath(MakeFolder());
  if (ReadFile("/proc/sys/kernel/core_pattern").find_first_of("|/") !=
      std::string::npos)
    return "";
  Shell(folder, "ulimit -c unlimited || exit 0; ! " + command);
  const std::filesystem::directory_iterator files(folder);
  return files == end(files) ? "" : files->path().string();
}

std::string CoreFromGdb(const std::string& command) {
  const std::string folder = AbsolutePath(MakeFolder());
  Shell(folder,
        "gdb -nx -batch -readnever -ex run -ex 'gcore core' --args " + command);
  return folder + "/core";
}

std::string CoreOf(const std::string& command) {
  const std::string core = CoreFromKernel(command);
  return core.empty() ? CoreFromGdb(command) : core;
}

std::string NotesOf(const Report& report) {
  std::string notes;
  for (size_t i = 0; i < report.Count("/notes"); ++i)
    notes += report["/notes/" + std::to_string(i)] + "\n";
  return notes;
}

void ExpectTheCrash(const std::string& core) {
  const Report report = Stack({"--core", core});
  ExpectComplete(report);
  EXPECT_EQ(report["/program"], Program());
  EXPECT_EQ(report["/crash/cause"], "null_dereference");
  EXPECT_EQ(report["/crash/instruction/writes"], "0x18");
  EXPECT_EQ(report["/crash/registers/rdi"], "0x18");
  EXPECT_EQ(report.Stack().at(0), PlaceIn("Store"));
  EXPECT_THAT(FunctionsOf(report, 1), HasSubstr(" Sleep "));
  EXPECT_EQ(NotesOf(report), "");
  EXPECT_EQ(PcsOf(report), PcsFromEuStack({"--core", core, "-e", Program()}));
}

TEST(Core, OfACrashUnderGdb) {
  ExpectTheCrash(CoreFromGdb(Program() + " Crash"));
}

TEST(Core, OfARunningProcessEqualsItsStacks) {
  const Child child({Program(), "Deadlock"});
  const Report live = StackOf(child.id());
  const std::string folder = MakeFolder();
  const std::string id = std::to_string(child.id());
  AwaitStates(child.id());
  Shell(folder, "gcore " + id);
  const Report report = Stack({"--core", folder + "/core." + id});
  EXPECT_EQ(report["/crash/cause"], "");
  EXPECT_EQ(PcsOf(report), PcsOf(live));
}

TEST(Core, HasTheCauseAndFramesOfACrashReport) {
  for (const auto& [scenario, signal] :
       std::map<std::string, int>{{"NullWrite", SIGSEGV},
                                  {"ReadOnlyWrite", SIGSEGV},
                                  {"NullCall", SIGSEGV},

                                  {"Abort", SIGABRT},
                                  {"Divide", SIGFPE},
                                  {"Asmjit", SIGSEGV},
                                  {"Pcre2", SIGSEGV},
                                  {"OrcAttached", SIGSEGV},
                                  {"OrcForGdb", SIGSEGV}}) {
    SCOPED_TRACE(scenario);
    const Report inside = ReportOf(scenario, -signal, {}, kWithLlvm);
    const Report report = Stack(
        {"--core", CoreOf(AbsolutePath(kWithLlvm) + " " + scenario + " 2>&1")});
    EXPECT_EQ(report["/crash/cause"], inside["/crash/cause"]);
    EXPECT_EQ(report["/crash/instruction/bytes"],
              inside["/crash/instruction/bytes"]);
    EXPECT_EQ(report.Stack(), inside.Stack());
  }
}

TEST(Core, OfAStackOverflow) {
  const Report report =
      Stack({"--core", CoreOf(AbsolutePath(kUnmodified) + " Overflow")});
  EXPECT_EQ(report["/crash/cause"], "stack_overflow");
  EXPECT_THAT(FunctionsOf(report), HasSubstr("::Overflow() "));
  ExpectComplete(report);
}

// As on another machine, where the path holds another build.
TEST(Core, NeverUsesAWrongFile) {
  const std::string program = BuildProgram("gcc -O2 -g");
  const std::string core = CoreOf(program + " Crash");
  const std::string folder = MakeFolder();
  Shell(folder, "mv " + program + " saved; mv " +
                    BuildProgram("gcc -O2 -g -DStore=Other") + " " + program);

  const Report lacking = Stack({"--core", core});
  EXPECT_THAT(FunctionsOf(lacking), Not(HasSubstr("Other")));
  EXPECT_THAT(NotesOf(lacking), HasSubstr("'" + program + "' is missing"));
  const Outcome refused = RunUnspool({"stack", "--core", core, program});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.errors,
              HasSubstr("is not the program that left the core"));

  for (const Report& report : {Stack({"--core", core, folder + "/saved"}),
                               Stack({"--core", core, "-d", folder})}) {
    ExpectComplete(report);
    EXPECT_EQ(report.Stack().at(0), PlaceIn("Store"));
  }
}

TEST(Core, ProgramWithNoBuildIdMustBeNamed) {
  const std::string program = BuildProgram("gcc -O2 -g -Wl,--build-id=none");
  const std::string core = CoreOf(program + " Crash");
  EXPECT_THAT(NotesOf(Stack({"--core", core})), HasSubstr("no build ID"));
  const Report report = Stack({"--core", core, program});
  EXPECT_EQ(report.Stack().at(0), PlaceIn("Store"));
  EXPECT_THAT(NotesOf(report), HasSubstr("only its headers could be checked"));
}

TEST(Core, FromGdbTellsProtectedMemoryFromReadOnly) {
  EXPECT_EQ(Stack({"--no-lines", "--core",
                   CoreFromGdb(AbsolutePath(kUnmodified) +
                               " ProtectedRead")})["/crash/cause"],
            "protected");
}

class KernelCore : public testing::Test {
 protected:
  void SetUp() override {
    core_ = CoreFromKernel(Program() + " Crash");
    if (core_.empty()) GTEST_SKIP() << "the kernel writes no core files here";
  }

  std::string core_;
};

TEST_F(KernelCore, OfACrash) { ExpectTheCrash(core_); }

TEST_F(KernelCore, CutShortGivesWhatItHolds) {
  // The main stack is near the end, and the other thread's is before it.
  std::filesystem::resize_file(core_,
                               std::filesystem::file_size(core_) - 100'000);
  const Report report = Stack({"--core", core_});
  EXPECT_THAT(NotesOf(report), HasSubstr("The core is cut short"));
  EXPECT_THAT(report.Stack(), testing::ElementsAre(PlaceIn("Store")));
  EXPECT_EQ(report["/threads/0/end"], "unreadable_memory");
  EXPECT_EQ(report["/threads/1/is_complete"], "true");

  for (uintmax_t size = 1 << 20; size >= 64; size = size * 2 / 3) {
    std::filesystem::resize_file(core_, size);
    const Outcome outcome =
        RunUnspool({"stack", "--no-lines", "--core", core_});
    EXPECT_THAT(outcome.status, testing::AnyOf(0, 1));
    EXPECT_THAT(outcome.output + outcome.errors, HasSubstr("cut short"))
        << size;
  }
}

TEST_F(KernelCore, OfTenGigabytesIsNotReadIntoMemory) {
  const std::string core = CoreFromKernel(Program() + " CrashHuge");
  ASSERT_GT(std::filesystem::file_size(core), 10ULL << 30);
  EXPECT_THAT(
      Shell(".", "ulimit -v 500000; " + UnspoolPath() +
                     " stack --no-lines --core " + core + "; rm " + core),
      AllOf(HasSubstr(" Store "), HasSubstr(" CrashHuge "),
            Not(HasSubstr("incomplete"))));
}

}  // namespace
}  // namespace unspool::test
