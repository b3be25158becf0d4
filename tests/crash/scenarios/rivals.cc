// Threads that would outrun a report, or be hurt by its signal.
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "tests/crash/scenarios/scenario.h"

namespace unspool::test {
namespace {

constexpr int kQuestion = 33;

std::atomic<bool> is_ready = false;

void AwaitReady() {
  while (!is_ready) usleep(1000);
}

// glibc would leave this signal alone.
void MaskQuestion(int how) {
  const uint64_t mask = uint64_t{1} << (kQuestion - 1);
  syscall(SYS_rt_sigprocmask, how, &mask, nullptr, sizeof mask);
}

void AwaitQuestion() {
  for (uint64_t pending = 0; pending == 0; usleep(1000))
    syscall(SYS_rt_sigpending, &pending, sizeof pending);
}

// The test's helper makes $MARK, and then takes its time.
int EndDuringReport(void* /*unused*/) {
  const char* mark = std::getenv("MARK");
  const std::string_view ending = std::getenv("ENDING");
  is_ready = true;
  while (access(mark, F_OK) != 0) sched_yield();
  if (ending == "exec") execl("/bin/true", "true", nullptr);
  if (ending == "exit") std::exit(0);
  _exit(0);
}

void CrashBeside(void (*rival)()) {
  InstallHandler();
  std::thread(rival).detach();
  AwaitReady();
  WriteToNull();
}

SCENARIO(RivalEnds) {
  CrashBeside([] { EndDuringReport(nullptr); });
}

SCENARIO(RivalStartsLate) {
  CrashBeside([] {
    MaskQuestion(SIG_BLOCK);
    is_ready = true;
    while (access(std::getenv("MARK"), F_OK) != 0) usleep(1000);
    std::thread([] {
      MaskQuestion(SIG_UNBLOCK);
      EndDuringReport(nullptr);
    }).join();
  });
}

SCENARIO(RivalIsDeaf) {
  CrashBeside([] {
    MaskQuestion(SIG_BLOCK);
    EndDuringReport(nullptr);
  });
}

SCENARIO(RivalWithNoSignalQuota) {
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_SIGPENDING, &none);
  for (int i = 0; i < 4; ++i) std::thread(pause).detach();
  CrashBeside([] { EndDuringReport(nullptr); });
}

// glibc knows of no thread, and so has no handler for the signal.
SCENARIO(RivalIsRawClone) {
  alignas(16) static char stack[256 << 10];
  InstallHandler();
  clone(EndDuringReport, stack + sizeof stack,
        CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD,
        nullptr);
  AwaitReady();
  WriteToNull();
}

SCENARIO(ExecWithQuestionPending) {
  InstallHandler();
  std::thread thread([] {
    MaskQuestion(SIG_BLOCK);
    is_ready = true;
    AwaitQuestion();
    execl("/proc/thread-self/exe", "again", "UnblockQuestion", nullptr);
  });
  AwaitReady();
  raise(SIGUSR2);
  thread.join();
}

SCENARIO(UnblockQuestion) {
  MaskQuestion(SIG_UNBLOCK);
  std::puts("survived");
}

// A runtime has a handler of its own, and prints each signal that it gets.
SCENARIO(QuestionComesLate) {
  static std::atomic<bool> is_dumped = false;
  InstallHandler();
  std::thread thread([] {
    MaskQuestion(SIG_BLOCK);
    is_ready = true;
    while (!is_dumped) usleep(1000);
    MaskQuestion(SIG_UNBLOCK);
  });
  AwaitReady();
  struct {
    void (*handler)(int, siginfo_t*, void*);
    uint64_t rest[3];
  } action = {};
  syscall(SYS_rt_sigaction, kQuestion, nullptr, &action, sizeof(uint64_t));
  action.handler = [](int, siginfo_t* info, void*) {
    std::puts(info->si_code == SI_TKILL ? "own" : "stray");
  };
  syscall(SYS_rt_sigaction, kQuestion, &action, nullptr, sizeof(uint64_t));
  raise(SIGUSR2);
  is_dumped = true;
  thread.join();
  syscall(SYS_tgkill, getpid(), gettid(), kQuestion);
}

}  // namespace
}  // namespace unspool::test
