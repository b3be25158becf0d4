// Programs that wait, and that would notice a signal.
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "tests/crash/scenarios/scenario.h"
#include "tests/profile/workloads/spin.h"

SPINNER(Working)
SPINNER(Early)
SPINNER(InOldThread)
SPINNER(InNewThread)
SPINNER(InNewChild)

namespace {
std::atomic<int> interruptions = 0;
}  // namespace

// These return the nanoseconds that they took.
#define WAITER(name)                                                          \
  extern "C" [[gnu::noinline]] int64_t name(int milliseconds) {               \
    const auto start = std::chrono::steady_clock::now();                      \
    interruptions += int{poll(nullptr, 0, milliseconds) != 0};                \
    return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start) \
        .count();                                                             \
  }
WAITER(LongWait)
WAITER(ShortWait)
WAITER(Idle)

extern "C" [[gnu::noinline]] void LargeFrames(int depth) {
  volatile char room[2000] = {};
  depth == 0 ? Working(100000) : LargeFrames(depth - 1);
  room[1] = room[0];
}

namespace unspool::test {
namespace {

SCENARIO(Mixed) {
  int64_t long_ns = 0;
  int64_t short_ns = 0;
  for (int round = 0; round < 5; ++round) {
    long_ns += LongWait(60);
    for (int i = 0; i < 50; ++i) short_ns += ShortWait(1);
    Working(40000);
  }
  std::printf("%d %ld %ld\n", interruptions.load(), long_ns, short_ns);
}

SCENARIO(Alternating) {
  int64_t long_ns = 0;
  int64_t short_ns = 0;
  for (int round = 0; round < 200; ++round) {
    long_ns += LongWait(3);
    short_ns += ShortWait(1);
  }
  std::printf("%ld %ld\n", long_ns, short_ns);
}

// Each uses a tenth of the default period.
SCENARIO(BriefThreads) {
  for (int i = 0; i < 1000; ++i) std::thread([] { Working(200); }).join();
}

// It prints how often the idle threads were woken.
SCENARIO(IdleThreads) {
  for (int i = 0; i < 1000; ++i) std::thread([] { Idle(-1); }).detach();
  LongWait(1500);
  std::printf("%d\n", interruptions.load());
}

SCENARIO(DeeperThanASnapshot) {
  LargeFrames(20);
  LargeFrames(100);
  StayOnStack();
}

// Its work begins when its input ends.
SCENARIO(Attached) {
  std::thread old([] {
    std::getchar();
    InOldThread(100000);
  });
  Early(100000);
  std::puts("ready");
  std::fflush(stdout);
  old.join();
  std::thread([] { InNewThread(100000); }).join();
  if (fork() == 0) {
    InNewChild(100000);
    _exit(0);
  }
  wait(nullptr);
}

SCENARIO(Daemon) {
  Early(50000);
  if (fork() != 0) return;
  setsid();
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) close(descriptor);
  LongWait(1200);
  Working(200000);
}

}  // namespace
}  // namespace unspool::test
