// Programs that make processes, and run other programs, in every way.
#include <sched.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "tests/interpose/preload/programs/program.h"
#include "tests/support/seccomp.h"

namespace unspool::test {
namespace {

constexpr char kSelf[] = "/proc/self/exe";
char* const kShowState[] = {const_cast<char*>("child"),
                            const_cast<char*>("UnblocksAndWorks"), nullptr};

template <typename Body>
void InChild(pid_t child, Body body) {
  if (child != 0) return ShowChild(child);
  body();
  _exit(3);
}

void WorkWithThreads() {
  Work();
  std::thread([] { Work(); }).join();
}

// What a new program must inherit.
void IgnoreAndBlockSome() {
  Handle(SIGBUS, SIG_IGN);
  Handle(SIGIO, SIG_IGN);
  sigset_t some;
  sigemptyset(&some);
  sigaddset(&some, SIGSEGV);
  sigaddset(&some, SIGUSR1);
  sigprocmask(SIG_BLOCK, &some, nullptr);
}

}  // namespace

PROGRAM(UnblocksAndWorks) {
  // libc's own signals are no concern of a program's.
  Show("inherited",
       static_cast<int64_t>(BlockedSignals() & ~(uint64_t{3} << 31)));
  SetRawMask(0);
  Spin(1000);
}

PROGRAM(ForksInEveryWay) {
  Work();
  InChild(fork(), WorkWithThreads);
  InChild(_Fork(), WorkWithThreads);
  InChild(static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)),
          WorkWithThreads);
  Work();
}

PROGRAM(ForksInHandlerWhileThreadsStart) {
  static std::atomic<int> forks;
  Handle(
      SIGALRM,
      [](int) {
        const pid_t child = _Fork();
        if (child == 0) _exit(0);
        forks += waitpid(child, nullptr, 0) == child;
      },
      SA_RESTART);
  while (forks < 30) {
    ualarm(50, 0);
    std::thread([] {}).join();
  }
  Handle(SIGALRM, SIG_IGN);
}

PROGRAM(ForksFromBusyThreads) {
  std::atomic<int> failures = 0;
  const auto fork_often = [&] {
    for (int i = 0; i < 10; ++i) {
      const pid_t child = fork();
      Spin(1000);
      if (child == 0) _exit(0);
      int status = 0;
      failures += waitpid(child, &status, 0) != child || status != 0;
    }
  };
  std::thread other(fork_often);
  fork_often();
  other.join();
  Show("failures", failures);
}

// A child of vfork has its own actions, in its parent's memory.
PROGRAM(VforkChildChangesItsSignals) {
  Handle(SIGBUS, [](int) { Show("parent's handler", 1); });
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork,bugprone-unsafe-functions)
  const pid_t child = vfork();
  if (child == 0) {
    IgnoreAndBlockSome();
    Work();
    execv(kSelf, kShowState);
    _exit(127);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork,bugprone-unsafe-functions)
  ShowChild(child);
  raise(SIGBUS);
  Work();
}

PROGRAM(ClonesWithSharedMemory) {
  const WatchedStack stack(2048);
  const stack_t memory = stack.description();
  const auto body = [](void*) {
    Work();
    return 5;
  };
  ShowChild(clone(body, static_cast<char*>(memory.ss_sp) + memory.ss_size,
                  CLONE_VM | SIGCHLD, nullptr));
  Show("was overrun", stack.WasOverrun());
}

PROGRAM(ExecsInEveryWay) {
  IgnoreAndBlockSome();
  InChild(fork(), [] { execv(kSelf, kShowState); });
  InChild(fork(), [] { execvp(kSelf, kShowState); });
  InChild(fork(), [] { execl(kSelf, "child", kShowState[1], nullptr); });
  InChild(fork(), [] { execlp(kSelf, "child", kShowState[1], nullptr); });
  InChild(fork(),
          [] { execle(kSelf, "child", kShowState[1], nullptr, nullptr); });
  InChild(fork(), [] { syscall(SYS_execve, kSelf, kShowState, environ); });
  pid_t child = 0;
  posix_spawn(&child, kSelf, nullptr, nullptr, kShowState, environ);
  ShowChild(child);
  Show("system", std::system("exit 4"));
}

// With no environment, the new program has no handler for a pending sample.
SCENARIO(ExecsWithAllSignalsBlocked) {
  SetRawMask(~uint64_t{0});
  Work();
  execve(kSelf, kShowState, nullptr);
}

SCENARIO(ExecsFromAThread) {
  std::thread([] {
    Work();
    execve(kSelf, kShowState, nullptr);
  }).detach();
  for (;;) Spin(100);
}

PROGRAM(FailsToExec) {
  IgnoreAndBlockSome();
  Show("error", execv("/no/such/program", kShowState) == 0 ? 0 : errno);
  Work();
}

PROGRAM(FiltersKillForPerfEvents) {
  Work();
  FilterSystemCall(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS);
  WorkWithThreads();
  InChild(fork(), WorkWithThreads);
  InChild(fork(), [] { execv(kSelf, kShowState); });
}

PROGRAM(FiltersKillForSocketsAndTimers) {
  for (const int call : {SYS_socket, SYS_memfd_create, SYS_timer_create})
    FilterSystemCall(call, SECCOMP_RET_KILL_PROCESS);
  WorkWithThreads();
  InChild(fork(), WorkWithThreads);
  InChild(fork(), [] { execv(kSelf, kShowState); });
}

// As OpenSSH's and file's do, it kills for all but what the program needs.
SCENARIO(FilterAllowsAlmostNothing) {
  Work();
  static std::atomic<int> alarms;
  Handle(
      SIGALRM, [](int) { ++alarms; }, SA_RESTART);
  ualarm(1000, 1000);
  std::array<sock_filter, 6> filter = {{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 3, 0, SYS_rt_sigreturn},
      {BPF_JMP | BPF_JEQ | BPF_K, 2, 0, SYS_write},
      {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, SYS_exit_group},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_KILL_PROCESS},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog program = {filter.size(), filter.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  Show("seccomp", syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
  for (const int end = alarms + 20; alarms < end;) {
  }
}

SCENARIO(EntersStrictMode) {
  Work();
  Show("seccomp", prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
  for (int i = 0; i < 30000000; ++i) StayOnStack();
  syscall(SYS_exit, 0);
}

PROGRAM(FilterKillsForAlternateStacks) {
  InChild(fork(), [] {
    FilterSystemCall(SYS_sigaltstack, SECCOMP_RET_KILL_PROCESS);
    WorkWithThreads();
  });
}

}  // namespace unspool::test
