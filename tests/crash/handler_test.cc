// The handler among hardships, other threads and other handlers.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unspool/crash.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <span>
#include <thread>

#include "tests/crash/report.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

#ifdef __SANITIZE_ADDRESS__
#define SKIP_IF_SANITIZED() \
  GTEST_SKIP() << "the sanitizer owns the heap and the address space"
#else
#define SKIP_IF_SANITIZED() (void)0
#endif

auto HasLines() {
  return Contains("unspool::test::WriteToNull() " + PlaceOf("WriteToNull"));
}
auto HasNamesOnly() {
  return AllOf(Contains("unspool::test::WriteToNull()"), Contains("main"));
}

// By extension.
std::map<std::string, std::string> FilesIn(const std::string& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::directory_iterator(folder))
    files[entry.path().extension()] = entry.path();
  return files;
}

TEST(Hardship, CorruptHeapWithItsLockHeld) {
  SKIP_IF_SANITIZED();
  const Report report = ReportOf("CorruptHeap", -SIGABRT);
  EXPECT_THAT(report["/crash/message"], StartsWith("malloc(): "));
  EXPECT_THAT(report.Stack(),
              AllOf(Contains(StartsWith("_int_malloc malloc.c:")),
                    Contains(StartsWith("main scenario.cc:"))));
}

TEST(Hardship, UnreadableHeap) {
  SKIP_IF_SANITIZED();
  const Report report = ReportOf("UnreadableHeap", -SIGSEGV);
  EXPECT_THAT(report.Stack(), HasLines());
  EXPECT_EQ(report.Count("/notes"), 0);
}

TEST(Hardship, NoMemoryLeftToMap) {
  SKIP_IF_SANITIZED();
  EXPECT_THAT(ReportOf("NoMemory", -SIGSEGV).Stack(), HasNamesOnly());
}

TEST(Hardship, LoaderLockHeldByAnotherThread) {
  const Report report = ReportOf("LoaderLockHeld", -SIGSEGV);
  EXPECT_THAT(report.Stack(), HasLines());
  EXPECT_THAT(report.Stack(1), Contains(HasSubstr("dl_iterate_phdr")));
}

Report CrashInLibrary(const std::string& flags, const std::string& command) {
  const std::string folder = MakeFolder();
  Shell(folder, R"(
    echo '#include <stdlib.h>
      __attribute__((constructor)) static void NAME(void) { system(getenv("COMMAND")); *(volatile int*)0 = 1; }' > a.c
    gcc -g -shared -fPIC a.c -DNAME=old_name -o lib.so )" +
                    flags +
                    "; gcc -g -shared -fPIC a.c -DNAME=new_name -o new.so " +
                    flags);
  return ReportOf("InLibrary", -SIGSEGV,
                  {"LIBRARY=" + folder + "/lib.so",
                   "COMMAND=cd " + folder + "; " + command});
}

TEST(Hardship, InsideDlopenAndWithTheLibraryReplaced) {
  for (const char* flags : {"-Wl,--build-id", "-Wl,--build-id=none"}) {
    EXPECT_THAT(
        CrashInLibrary(flags, "true").Stack(),
        AllOf(Contains("old_name a.c:2"), Contains(HasSubstr("dlopen"))));
    const Report replaced = CrashInLibrary(flags, "mv new.so lib.so");
    EXPECT_EQ(replaced.Stack()[0], "");
    EXPECT_EQ(replaced.Stack().back(), "_start");
  }
}

TEST(Hardship, ProgramIsDeleted) {
  const std::string copy = MakeFolder() + "/copy";
  fs::copy_file(kLinked, copy);
  EXPECT_THAT(ReportOf("AfterDeletingItself", -SIGSEGV, {}, copy).Stack(),
              HasLines());
}

TEST(Hardship, NoFreeDescriptors) {
  const std::string folder = MakeFolder();
  const Report report =
      ReportOf("NoDescriptors", -SIGSEGV, {"DIRECTORY=" + folder});
  EXPECT_THAT(report.Stack(), HasLines());
  EXPECT_EQ(report.Count("/threads"), 2);
  EXPECT_EQ(FilesIn(folder).size(), 2);
}

TEST(Hardship, StderrClosedBlockedOrBroken) {
  for (const char* scenario :
       {"ClosedStreams", "BlockedStderr", "BrokenStderr"}) {
    const std::string folder = MakeFolder();
    EXPECT_EQ(RunScenario(scenario, {"DIRECTORY=" + folder}).status, -SIGSEGV)
        << scenario;
    EXPECT_THAT(Report(ReadFile(FilesIn(folder).at(".json"))).Stack(),
                HasLines())
        << scenario;
  }
}

TEST(Hardship, AFaultInTheReportCostsOneStep) {
  const Report report = ReportOf("ReportFaults", -SIGSEGV, {"FLAGS=9"});
  EXPECT_THAT(report["/notes/0"],
              HasSubstr("faulted or hung while listing the threads"));
  EXPECT_THAT(report.Stack(), HasNamesOnly());
}

TEST(Hardship, InAForkedChild) {
  const Outcome outcome = RunScenario("InForkedChild", {"FLAGS=1"});
  EXPECT_EQ(outcome.output, "signal 11\n");
  EXPECT_THAT(ReportsIn(outcome.errors).at(0).Stack(), HasLines());
}

TEST(Hardship, AsTheFirstProcessOfAContainer) {
  if (RunCommand(
          {"unshare", "--user", "--map-root-user", "--pid", "--fork", "true"})
          .status != 0)
    GTEST_SKIP() << "no PID namespace can be made here";
  for (const char* scenario : {"NullWrite", "Breakpoint", "Abort"}) {
    const Outcome outcome =
        RunCommand({"unshare", "--user", "--map-root-user", "--pid", "--fork",
                    kLinked, scenario},
                   {.variables = CrashVariables({"FLAGS=9"})});
    EXPECT_NE(outcome.status, 0) << scenario;
    ASSERT_EQ(ReportsIn(outcome.errors).size(), 1) << outcome.errors;
    EXPECT_EQ(ReportsIn(outcome.errors)[0]["/process_id"], "1");
  }
}

TEST(Helper, IsNotNeededForDemangledNames) {
  const Report report = ReportOf("NullWrite", -SIGSEGV, {"FLAGS=9"});
  EXPECT_THAT(report.Stack(), HasNamesOnly());
  EXPECT_THAT(ReportOf("InVdso", -SIGSEGV, {"FLAGS=9"}).Stack()[0],
              HasSubstr("time"));
  EXPECT_THAT(ReportOf("Abort", -SIGABRT, {"FLAGS=9"}).Stack(),
              AllOf(Contains("abort"), Contains("raise")));
}

TEST(Helper, NeverLosesTheBasicReport) {
  const std::pair<std::string, const char*> kFailures[] = {
      {HelperScript("exit 1"), "failed after 0"},
      {HelperScript("kill -SEGV $$"), "failed after 0"},
      {HelperScript(
           "echo 'this is not the protocol, but it is long enough to be "
           "taken for it'"),
       "failed after 0"},
      {HelperScript("'" + UnspoolPath() + "' \"$@\" | /usr/bin/head -c 30"),
       "failed after 0"},
      {HelperScript("exec /bin/sleep 100"), "took more than 1000 ms"}};
  for (const auto& [helper, note] : kFailures) {
    const Report report = ReportOf("NullWrite", -SIGSEGV,
                                   {"HELPER=" + helper, "TIMEOUT_MS=1000"});
    EXPECT_THAT(report.Stack(), HasNamesOnly());
    EXPECT_THAT(report["/notes/0"], HasSubstr(note));
  }
}

TEST(Helper, FindsTheBasicReportSavedBeforeItStarts) {
  const std::string folder = MakeFolder();
  EXPECT_EQ(
      RunScenario("NullWrite", {"HELPER=" + HelperScript("kill -KILL $PPID"),
                                "DIRECTORY=" + folder})
          .status,
      -SIGKILL);
  EXPECT_THAT(Report(ReadFile(FilesIn(folder).at(".json"))).Stack(),
              HasNamesOnly());
}

TEST(Helper, WorksWhereChildrenAreIgnored) {
  EXPECT_THAT(ReportOf("ChildrenIgnored", -SIGSEGV).Stack(), HasLines());
}

TEST(Helper, IsFoundOnPathOrElseMissed) {
  const auto run = [](const std::string& path) {
    return ReportsIn(RunCommand({kLinked, "NullWrite"},
                                {.variables = CrashVariables(
                                     {"FLAGS=1", "PATH=" + path})})
                         .errors)
        .at(0);
  };
  EXPECT_THAT(
      run("/nowhere:" + fs::path(UnspoolPath()).parent_path().string()).Stack(),
      HasLines());
  EXPECT_THAT(run("cli/tree/bin")["/notes/0"],
              HasSubstr("the unspool command was not found"));
}

TEST(Threads, AreListedEvenIfTheyBlockAllSignalsOrDoNotAnswer) {
  const Report report = ReportOf("OtherThreads", -SIGSEGV);
  ASSERT_EQ(report.Count("/threads"), 3);
  EXPECT_EQ(report["/threads/1/name"], "blocks all");
  EXPECT_THAT(report.Stack(1), Contains(EndsWith(PlaceOf("OtherThreads"))));
  EXPECT_EQ(report["/threads/1/is_complete"], "true");
  EXPECT_EQ(report["/threads/2/state"], "no_answer");
  EXPECT_THAT(RunScenario("OtherThreads").errors,
              HasSubstr(" \"deaf) \"\\x1b[1m\\x0a\\xff\" did not answer.\n"));
  EXPECT_EQ(ReportOf("OtherThreads", -SIGSEGV, {"FLAGS=5"}).Count("/threads"),
            1);
}

TEST(Threads, ThatCrashAtOnceGiveOneReport) {
  for (int round = 0; round < 5; ++round) {
    const Report report = ReportOf("ManyAtOnce", -SIGSEGV, {"FLAGS=9"});
    ASSERT_EQ(report.Count("/threads"), 9);
    for (size_t i = 0; i < 9; ++i)
      EXPECT_EQ(report["/threads/" + std::to_string(i) + "/is_complete"],
                "true")
          << report;
  }
}

TEST(Threads, OneThatCrashesDuringTheReportShowsWhere) {
  const Report report = ReportOf("SecondDuringReport", -SIGSEGV);
  EXPECT_EQ(report["/threads/1/signal"], "SIGILL");
  EXPECT_THAT(report.Stack(1)[0], EndsWith(PlaceOf("SecondDuringReport")));
}

TEST(Threads, OneThatHasExitedIsNotWaitedFor) {
  const Report report = ReportOf("AfterMainThreadExits", -SIGSEGV);
  EXPECT_EQ(report.Count("/threads"), 1);
  EXPECT_THAT(report.Stack(), HasLines());
}

TEST(Threads, OneThatIsPreparedReportsItsOverflow) {
  const Report report = ReportOf("OverflowInThread", -SIGSEGV);
  EXPECT_EQ(report["/crash/cause"], "stack_overflow");
  EXPECT_THAT(report.Stack(), Contains(StartsWith("start_thread")));
}

TEST(Threads, GetAStackForTheLargestSignalFrameAndGiveItBack) {
  stack_t stack = {};
  std::thread([&] {
    const stack_t none = {nullptr, SS_DISABLE, 0};
    sigaltstack(&none, nullptr);
    ASSERT_EQ(unspool_crash_prepare_thread(), 0);
    sigaltstack(nullptr, &stack);
    ASSERT_EQ(unspool_crash_prepare_thread(), 0);
    stack_t again = {};
    sigaltstack(nullptr, &again);
    EXPECT_EQ(again.ss_sp, stack.ss_sp);
  }).join();
  EXPECT_GE(stack.ss_size, sysconf(_SC_MINSIGSTKSZ) + (256 << 10));
  EXPECT_EQ(msync(stack.ss_sp, 1, MS_ASYNC), -1);
}

TEST(Chain, AFaultThatIsRepairedIsNoCrash) {
  for (const char* scenario :
       {"Repaired", "RepairedOnce", "JumpsAway", "IgnoredAndSent"}) {
    const Outcome outcome = RunScenario(scenario);
    EXPECT_EQ(outcome.status, 0) << scenario;
    EXPECT_EQ(outcome.output, "repaired\n") << scenario;
    EXPECT_EQ(outcome.errors, "") << scenario;
  }
}

TEST(Chain, OneThatIsNotIsReportedAsItCame) {
  for (const char* scenario : {"StandsDown", "RaisesAgain", "OneShot",
                               "IgnoredFault", "LaterHandlerChains"}) {
    const Report report = ReportOf(scenario, -SIGSEGV);
    EXPECT_EQ(report["/crash/cause"], "null_dereference") << scenario;
    EXPECT_THAT(report.Stack()[0], HasSubstr("StoreField")) << scenario;
  }
  EXPECT_EQ(ReportOf("ReturnsFromAbort", -SIGABRT)["/crash/cause"], "abort");
  EXPECT_THAT(ReportOf("AbortsInHandler", -SIGABRT).Stack(),
              AllOf(HasLines(), Contains(StartsWith("__restore_rt"))));
  EXPECT_THAT(ReportOf("LaterHandlerChainsBare", -SIGSEGV).Stack(), HasLines());
}

// What a debugger sees each time that the signal is delivered.
struct Delivery {
  siginfo_t info;
  user_regs_struct registers;
};

std::vector<Delivery> Deliveries(const char* scenario, int signal) {
  const pid_t child = fork();
  if (child == 0) {
    for (const std::string& variable : CrashVariables({"FLAGS=8"}))
      putenv(strdup(variable.c_str()));
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    execl(kLinked, kLinked, scenario, nullptr);
    _exit(127);
  }
  std::vector<Delivery> deliveries;
  int status = 0;
  waitpid(child, &status, 0);
  for (long passed = 0; ptrace(PTRACE_CONT, child, nullptr, passed) == 0 &&
                        waitpid(child, &status, 0) == child &&
                        WIFSTOPPED(status);) {
    passed = WSTOPSIG(status);
    if (passed != signal) continue;
    Delivery& delivery = deliveries.emplace_back();
    ptrace(PTRACE_GETSIGINFO, child, nullptr, &delivery.info);
    ptrace(PTRACE_GETREGS, child, nullptr, &delivery.registers);
    delivery.registers.orig_rax = 0;
  }
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == signal) << scenario;
  return deliveries;
}

TEST(Death, HasTheOriginalSiginfoAndRegisters) {
  for (const auto& [scenario, signal] : {std::pair{"NullWrite", SIGSEGV},
                                         {"Overflow", SIGSEGV},
                                         {"ShortFile", SIGBUS},
                                         {"Trap", SIGILL},
                                         {"Divide", SIGFPE},
                                         {"Abort", SIGABRT},
                                         {"Breakpoint", SIGTRAP},
                                         {"ForbiddenCall", SIGSYS}}) {
    const std::vector<Delivery> deliveries = Deliveries(scenario, signal);
    ASSERT_EQ(deliveries.size(), 2) << scenario;
    EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(&deliveries[0], 1)),
                                   std::as_bytes(std::span(&deliveries[1], 1))))
        << scenario;
  }
}

TEST(Death, LeavesACoreDump) {
  SKIP_IF_SANITIZED();
  const std::string folder = MakeFolder();
  const std::string run =
      "ulimit -c unlimited || true; '" + AbsolutePath(kLinked) + "' ";
  Shell(folder, "bash -c 'ulimit -c unlimited; kill -SEGV $$' || true");
  if (fs::is_empty(folder))
    GTEST_SKIP() << "this machine puts no core dump in the working directory";
  Shell(folder, "rm *; " + run + "NullWrite || true");
  EXPECT_THAT(Shell(folder, "readelf --notes *"), HasSubstr("NT_SIGINFO"));
  EXPECT_LT(fs::file_size(fs::directory_iterator(folder)->path()), 32 << 20);
}

TEST(Output, FilesArePrivateAndComplete) {
  const std::string folder = MakeFolder();
  const mode_t old_mask = umask(0);
  const Outcome outcome = RunScenario("NullWrite", {"DIRECTORY=" + folder});
  umask(old_mask);
  const auto files = FilesIn(folder);
  ASSERT_EQ(files.size(), 2);
  for (const auto& [extension, path] : files) {
    EXPECT_THAT(path,
                ContainsRegex("/linked-crash-[0-9]{8}T[0-9]{6}Z-[0-9]+\\."));
    EXPECT_EQ(fs::status(path).permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
  EXPECT_EQ(ReadFile(files.at(".txt")), outcome.errors);
  EXPECT_THAT(Report(ReadFile(files.at(".json"))).Stack(), HasLines());
  EXPECT_EQ(RunScenario("NullWrite", {"DIRECTORY=" + folder, "FLAGS=2"}).errors,
            "");
  EXPECT_THAT(RunScenario("NullWrite", {"DESCRIPTOR=1"}).output,
              EndsWith("*** End of report ***\n"));
}

TEST(Output, HasColourOnATerminalOnly) {
  const auto on_terminal = [](const std::string& variable) {
    return RunCommand({"script", "-qec", std::string(kLinked) + " NullWrite",
                       "/dev/null"},
                      {.variables = CrashVariables(
                           {"TERM=xterm", "NO_COLOR=", variable})})
        .output;
  };
  EXPECT_THAT(on_terminal("FLAGS=8"), HasSubstr("\x1b[1;31mnull dereference"));
  for (const char* variable : {"NO_COLOR=1", "TERM=dumb", "FLAGS=1"}) {
    EXPECT_THAT(on_terminal(variable),
                AllOf(HasSubstr("null dereference"), Not(HasSubstr("\x1b"))));
  }
  EXPECT_THAT(RunScenario("NullWrite", {"TERM=xterm"}).errors,
              Not(HasSubstr("\x1b")));
}

TEST(Dump, ListsAllThreadsAndLetsThemGoOn) {
  const Report report = ReportOf("Dump", 0);
  EXPECT_EQ(report["/crash/cause"], "");
  EXPECT_THAT(report.Stack()[0], EndsWith(PlaceOf("Dump")));
  EXPECT_THAT(report.Stack(1), Contains(HasSubstr("WaitToEnd")));
  EXPECT_THAT(RunScenario("Dump").errors,
              StartsWith("\n*** Thread dump (unspool format 1) ***\n"));
}

TEST(Dump, ComesOnTheChosenSignal) {
  const Report report = ReportOf("RaiseDumpSignal", 0,
                                 {"DUMP_SIGNAL=" + std::to_string(SIGUSR2)});
  EXPECT_THAT(report.Stack(), Contains(EndsWith(PlaceOf("RaiseDumpSignal"))));
  EXPECT_THAT(report.Stack(1), Contains(HasSubstr("Idle")));
}

TEST(Dump, GivesItsSignalBackWhenAnotherIsChosen) {
  const auto in_child = [] {
    std::signal(SIGUSR1, SIG_IGN);
    unspool_crash_options options = {};
    options.size = sizeof options;
    for (const int signal : {SIGUSR1, SIGUSR1, SIGUSR2, 0}) {
      options.dump_signal = signal;
      if (unspool_crash_install(&options) != 0) return 1;
    }
    return std::signal(SIGUSR1, SIG_DFL) == SIG_IGN &&
                   std::signal(SIGUSR2, SIG_DFL) == SIG_DFL
               ? 0
               : 2;
  };
  EXPECT_EXIT(_exit(in_child()), testing::ExitedWithCode(0), "");
}

TEST(Dump, IntoABrokenPipeReturnsTheError) {
  EXPECT_EQ(RunScenario("DumpIntoBrokenPipe").status, 0);
}

TEST(Dump, StandsARivalThreadChurnAndSetuid) {
  const std::string folder = MakeFolder();
  const Outcome outcome =
      RunScenario("DumpStorm", {"FLAGS=9", "DIRECTORY=" + folder});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(ReportsIn(outcome.errors).size(), 40);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 80);
}

TEST(Options, ThatAreBadAreRefusedAndChangeNothing) {
  const auto install = [](auto change) {
    unspool_crash_options options = {};
    options.size = sizeof options;
    change(options);
    return unspool_crash_install(&options);
  };
  const auto handler = [] {
    struct sigaction action = {};
    sigaction(SIGABRT, nullptr, &action);
    return action.sa_handler;
  };
  const auto before = handler();
  EXPECT_EQ(install([](auto& options) { options.size = 8; }), EINVAL);
  EXPECT_EQ(install([](auto& options) { options.flags = 0x100; }), EINVAL);
  EXPECT_EQ(
      install([](auto& options) { options.flags = UNSPOOL_CRASH_FILES_ONLY; }),
      EINVAL);
  for (const int signal : {-1, SIGKILL, SIGSEGV, 33, 65})
    EXPECT_EQ(install([&](auto& options) { options.dump_signal = signal; }),
              EINVAL);
  EXPECT_EQ(install([](auto& options) { options.descriptor = 999; }), EBADF);
  EXPECT_EQ(
      install([](auto& options) { options.directory = "/no/such/folder"; }),
      ENOENT);
  EXPECT_EQ(install([](auto& options) { options.directory = "/dev/null"; }),
            ENOTDIR);
  EXPECT_EQ(install([](auto& options) { options.helper_path = "/etc/passwd"; }),
            EACCES);
  EXPECT_EQ(handler(), before);
}

}  // namespace
}  // namespace unspool::test
