// unspool stack -p: its frames, and what it does to the process.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "tests/cli/stack/stacks.h"
#include "tests/support/child.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

Outcome RunStack(pid_t process, std::vector<std::string> arguments = {}) {
  arguments.insert(arguments.begin(), {"stack", "-p", std::to_string(process)});
  return RunUnspool(arguments);
}

TEST(Process, DeadlockHasTheFramesOfEuStackWithLinesAndInlines) {
  const Child child({Program(), "Deadlock"});
  const Report report = StackOf(child.id());
  ExpectComplete(report);
  ASSERT_EQ(report.Count("/threads"), 3U);
  EXPECT_EQ(report["/program"], Program());
  EXPECT_EQ(report["/threads/0/id"], std::to_string(child.id()));
  EXPECT_EQ(report["/threads/1/name"] + report["/threads/2/name"],
            "firstsecond");
  EXPECT_THAT(report.Stack(1),
              IsSupersetOf({PlaceIn("LockOther"), PlaceIn("Transfer")}));
  AwaitStates(child.id());
  EXPECT_EQ(PcsOf(report), PcsFromEuStack({"-p", std::to_string(child.id())}));
}

TEST(Process, HandlerOnAnAlternateStackHasTheFramesOfEuStack) {
  const Child child({Program(), "InHandler"});
  const Report report = StackOf(child.id());
  ExpectComplete(report);
  EXPECT_THAT(FunctionsOf(report), AllOf(HasSubstr(" Wait Handler "),
                                         HasSubstr(" InHandler main ")));
  AwaitStates(child.id());
  EXPECT_EQ(PcsOf(report), PcsFromEuStack({"-p", std::to_string(child.id())}));
}

TEST(Process, FiberEndsAtItsRoot) {
  const Child child({Program(), "OnFiber"});
  const Report report = StackOf(child.id());
  ExpectComplete(report);
  EXPECT_THAT(FunctionsOf(report), HasSubstr(" Wait FiberBody "));
}

TEST(Process, TextIsAThreadDumpThatSymbolizeCompletes) {
  const Child child({Program(), "Deadlock"});
  AwaitStates(child.id());
  const std::string text = RunStack(child.id(), {"--no-lines"}).output;
  EXPECT_THAT(text, AllOf(HasSubstr("*** Thread dump"), HasSubstr(" Transfer"),
                          Not(HasSubstr("LockOther"))));
  EXPECT_THAT(RunUnspool({"symbolize", "-"}, {.input = text}).output,
              HasSubstr("LockOther"));
}

TEST(Process, DebugFolderNamesAStrippedProgram) {
  const std::string program = BuildProgram("gcc -O2 -g");
  const std::string folder = MakeFolder();
  Shell(folder, "objcopy --only-keep-debug " + program +
                    " program.debug; strip " + program);
  const Child child({program, "Deadlock"});
  EXPECT_THAT(FunctionsOf(StackOf(child.id()), 1), Not(HasSubstr("Transfer")));
  EXPECT_THAT(StackOf(child.id(), {"-d", folder}).Stack(1),
              Contains(PlaceIn("Transfer")));
}

TEST(Process, ProgramThatWasReplacedIsNotNamedByItsSuccessor) {
  const std::string program = BuildProgram("gcc -O2 -g");
  const Child child({program, "Deadlock"});
  Shell(".",
        "mv " + BuildProgram("gcc -O0 -g -DTransfer=Other") + " " + program);
  const Report report = StackOf(child.id());
  ExpectComplete(report);
  EXPECT_THAT(report.Stack(1), Contains(PlaceIn("Transfer")));
}

TEST(Process, InOtherNamespacesIsReadThroughItsOwnRoot) {
  const std::vector<std::string> unshare = {
      "unshare", "--map-root-user", "--mount", "--pid", "--kill-child", "sh",
      "-ec"};
  const auto in_namespaces = [&](const std::string& script) {
    std::vector<std::string> command = unshare;
    command.push_back(script);
    return command;
  };
  const std::string folder = AbsolutePath(MakeFolder());
  const std::string mount = "mount -t tmpfs none " + folder;
  if (const Outcome trial = RunCommand(in_namespaces(mount)); trial.status != 0)
    GTEST_SKIP() << trial.errors;
  // We see another program at its path.
  Shell(folder, "cp /bin/true program");
  const Child child(in_namespaces(mount + "; cp " + Program() + " " + folder +
                                  "; exec " + folder + "/program Deadlock"));
  const std::string id = std::to_string(child.id());
  const Report report =
      StackOf(std::stoi(ReadFile("/proc/" + id + "/task/" + id + "/children")));
  ExpectComplete(report);
  EXPECT_THAT(report.Stack(1), Contains(PlaceIn("Transfer")));
}

TEST(Process, ExplainsAWalkThatEndsEarly) {
  const Child child({Program(), "Lost"});
  AwaitStates(child.id());
  EXPECT_THAT(RunStack(child.id()).output,
              AllOf(HasSubstr(" Lost"), HasSubstr("incomplete"),
                    Not(HasSubstr("stack scan"))));
  EXPECT_THAT(
      RunStack(child.id(), {"--explain"}).output,
      AllOf(HasSubstr("module's CFI: no FDE of the module covers the address"),
            HasSubstr("instruction analysis: "),
            HasSubstr("stack scan: no return address lies")));
  EXPECT_GE(StackOf(child.id(), {"--explain"}).Count("/threads/0/declined"),
            5U);
}

TEST(Threads, MainThatHasExitedIsListed) {
  const Child child({Program(), "MainExited"});
  const Report report = StackOf(child.id());
  EXPECT_EQ(report["/threads/0/state"], "exited");
  EXPECT_THAT(FunctionsOf(report, 1), HasSubstr(" Wait Outlive "));
}

TEST(Threads, OneThatCannotBeStoppedIsListedAndRunsOn) {
  Child child({Program(), "Unstoppable"});
  const Report report = StackOf(child.id());
  EXPECT_THAT(FunctionsOf(report), HasSubstr(" Unstoppable main "));
  EXPECT_EQ(report["/threads/1/state"], "not_stopped");
  EXPECT_EQ(child.Finish(), "joined\n");
}

TEST(Threads, MayComeAndGo) {
  Child child({Program(), "Churn"});
  for (int i = 0; i < 30; ++i) {
    const Report report =
        Stack({"--no-lines", "-p", std::to_string(child.id())});
    ASSERT_THAT(FunctionsOf(report, 1), HasSubstr(" StartThreads ")) << report;
  }
  EXPECT_EQ(child.Finish(), "");
}

// It waits for the tracer to reap the threads that it kills.
TEST(Threads, MayCallExec) {
  const Child child({Program(), "Exec"});
  for (int i = 0; i < 100; ++i) {
    const Outcome outcome =
        RunUnspool({"stack", "--no-lines", "-p", std::to_string(child.id())},
                   {.timeout_seconds = 20});
    ASSERT_THAT(outcome.errors, testing::AnyOf("", HasSubstr("calls exec")));
    ASSERT_THAT(outcome.output, Not(HasSubstr("incomplete")));
  }
}

TEST(Afterwards, NoSignalIsLostEvenIfTheCommandIsKilled) {
  Child child({Program(), "CountSignals"});
  std::atomic<bool> is_done = false;
  int sent = 0;
  std::thread sender([&] {
    for (; !is_done; usleep(20))
      sent += sigqueue(child.id(), SIGRTMIN, {}) == 0;
  });
  std::vector<std::string> command = {UnspoolPath(), "stack", "--no-lines",
                                      "-p", std::to_string(child.id())};
  int killed_while_tracing = 0;
  for (int i = 0; i < 2000 && (i < 40 || killed_while_tracing < 10); ++i) {
    const pid_t tracer = fork();
    if (tracer == 0) {
      if (std::freopen("/dev/null", "w", stdout) != nullptr)
        Become(command, {});
      _exit(1);
    }
    bool has_ended = false;
    while (!(has_ended = waitpid(tracer, nullptr, WNOHANG) == tracer) &&
           (i % 2 == 0 ||
            ThreadStatesOf(child.id()).find('t') == std::string::npos)) {
    }
    if (has_ended) continue;
    kill(tracer, SIGKILL);
    waitpid(tracer, nullptr, 0);
    ++killed_while_tracing;
  }
  is_done = true;
  sender.join();
  EXPECT_GT(killed_while_tracing, 0);
  EXPECT_EQ(child.Finish(), std::to_string(sent) + "\n");
}

// The kernel fails it with EINTR after any stop.
TEST(Afterwards, EpollWaitsOn) {
  Child child({Program(), "Epoll"});
  EXPECT_THAT(FunctionsOf(StackOf(child.id())), HasSubstr("epoll_wait Epoll "));
  EXPECT_EQ(child.Finish(), "1\n");
}

TEST(Afterwards, StoppedProcessStaysStopped) {
  Child child({Program(), "Deadlock"});
  kill(child.id(), SIGSTOP);
  AwaitStates(child.id(), "T");
  ExpectComplete(Stack({"-p", std::to_string(child.id())}));
  AwaitStates(child.id(), "T");
  kill(child.id(), SIGCONT);
  EXPECT_EQ(child.Finish(), "");
}

TEST(Refusal, NamesTheTracer) {
  const Child child({Program(), "Epoll"});
  ASSERT_EQ(ptrace(PTRACE_SEIZE, child.id(), nullptr, nullptr), 0);
  const Outcome outcome = RunStack(child.id());
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors,
              AllOf(HasSubstr("already traced"), HasSubstr("Detach"),
                    HasSubstr(std::to_string(getpid()))));
}

TEST(Refusal, NamesTheOtherUser) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can start another's process";
  const Child child(
      {"setpriv", "--reuid=65534", "sh", "-c", "echo ready; read x"});
  const Outcome outcome =
      RunCommand({"setpriv", "--bounding-set=-sys_ptrace", UnspoolPath(),
                  "stack", "-p", std::to_string(child.id())});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors, AllOf(HasSubstr("another user (65534)"),
                                    HasSubstr("CAP_SYS_PTRACE")));
}

TEST(Refusal, OfItself) {
  EXPECT_THAT(
      RunCommand({"sh", "-c", "exec " + UnspoolPath() + " stack -p $$"}).errors,
      HasSubstr("this command itself"));
}

TEST(Refusal, OfBadArguments) {
  const auto expect = [](std::vector<std::string> arguments, int status,
                         const std::string& message) {
    arguments.insert(arguments.begin(), "stack");
    const Outcome outcome = RunUnspool(arguments);
    EXPECT_EQ(outcome.status, status) << message;
    EXPECT_THAT(outcome.errors, HasSubstr(message));
    EXPECT_EQ(outcome.output, "");
  };
  expect({}, 2, "either -p PID or --core FILE");
  expect({"-p", "0"}, 2, "the ID of a process");
  // Beyond the largest pid_max.
  expect({"-p", "5000000"}, 1, "there is no process 5000000");
  expect({"-p", "5000000", "program"}, 2, "only with --core");
  expect({"--core", "absent"}, 1, "cannot open 'absent'");
  expect({"--core", "/dev/null"}, 1, "not a regular file");
  expect({"--core", kSource}, 1, "not an ELF core file");
  expect({"--core", Program()}, 1, "not a core");
}

}  // namespace
}  // namespace unspool::test
