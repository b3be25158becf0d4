// Programs that use CPU time where the sampler cannot see it.
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <vector>

#include "tests/crash/scenarios/scenario.h"
#include "tests/profile/workloads/spin.h"
#include "tests/support/seccomp.h"

SPINNER(Seen)
SPINNER(Unseen)

namespace unspool::test {
namespace {

constexpr int64_t kSeenMicroseconds = 100000;
constexpr int64_t kUnseenMicroseconds = 300000;
constexpr int kSampleSignal = 33;

// glibc's calls refuse this signal.
void SetSampleSignalMask(int how) {
  const uint64_t mask = uint64_t{1} << (kSampleSignal - 1);
  syscall(SYS_rt_sigprocmask, how, &mask, nullptr, sizeof mask);
}

void WaitForChild() {
  int status = 0;
  if (wait(&status) < 0 || status != 0) std::abort();
}

void RunUnseenChild(pid_t (*start)()) {
  Seen(kSeenMicroseconds);
  if (start() != 0) return WaitForChild();
  Unseen(kUnseenMicroseconds);
  _exit(0);
}

SCENARIO(Spins) { Seen(kUnseenMicroseconds); }

SCENARIO(InKernel) {
  Seen(kSeenMicroseconds);
  const int zeros = open("/dev/zero", O_RDONLY);
  std::vector<char> buffer(1 << 20);
  for (const int64_t end = CpuMicroseconds() + kUnseenMicroseconds;
       CpuMicroseconds() < end;)
    CheckCall(read(zeros, buffer.data(), buffer.size()) > 0, "read");
}

SCENARIO(BlocksSignal) {
  Seen(kSeenMicroseconds);
  std::thread([] {
    prctl(PR_SET_NAME, "a) b\n\33[1m");
    Seen(10000);
    SetSampleSignalMask(SIG_BLOCK);
    Unseen(kUnseenMicroseconds);
    // glibc would unblock the signal as the thread ends.
    _exit(0);
  }).join();
}

SCENARIO(IgnoresSignal) {
  Seen(kSeenMicroseconds);
  const uint64_t action[4] = {reinterpret_cast<uintptr_t>(SIG_IGN)};
  syscall(SYS_rt_sigaction, kSampleSignal, action, nullptr, sizeof(uint64_t));
  Unseen(kUnseenMicroseconds);
}

SCENARIO(RawThread) {
  alignas(16) static char stack[256 << 10];
  static std::atomic<bool> is_done = false;
  Seen(kSeenMicroseconds);
  const auto body = [](void* /*argument*/) {
    syscall(SYS_prctl, PR_SET_NAME, "raw");
    Unseen(kUnseenMicroseconds);
    is_done = true;
    return 0;
  };
  CheckCall(
      clone(body, std::end(stack),
            CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD,
            nullptr) > 0,
      "clone");
  while (!is_done) usleep(1000);
}

SCENARIO(Execs) {
  Seen(kSeenMicroseconds);
  execl(std::getenv("PROGRAM"), "program", nullptr);
}

SCENARIO(ExecsItselfWithNoEnvironment) {
  Seen(kSeenMicroseconds);
  char* nothing[] = {nullptr};
  execle("/proc/self/exe", "unsampled", "Spins", nullptr, nothing);
}

SCENARIO(ForksWithoutHandlers) {
  RunUnseenChild([] {
    return static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  });
}

SCENARIO(ForksInSandbox) {
  FilterSystemCall(SYS_socket, SECCOMP_RET_KILL_PROCESS);
  RunUnseenChild(fork);
}

SCENARIO(ForksAsAnotherUser) {
  CheckCall(setuid(65534) == 0, "setuid");
  RunUnseenChild(fork);
}

SCENARIO(ForksInChroot) {
  CheckCall(chroot(std::getenv("FOLDER")) == 0, "chroot");
  RunUnseenChild(fork);
}

}  // namespace
}  // namespace unspool::test
