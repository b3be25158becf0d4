// However a process is copied, its child neither waits for a thread that it
// lacks nor builds on a change that was half made.
#include "base/sync/writer_lock.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unspool/jit.h>
#include <unspool/perf.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <semaphore>
#include <thread>

#include "tests/support/isolation.h"
#include "tests/support/signals.h"

namespace unspool::test {
namespace {

// Another thread, which is in the middle of a change until Finish.
class OtherWriter {
 public:
  OtherWriter() { has_started_.acquire(); }
  void Finish() { may_finish_.release(); }
  bool is_finished() const { return is_finished_; }

 private:
  std::binary_semaphore has_started_{0};
  std::binary_semaphore may_finish_{0};
  std::atomic<bool> is_finished_ = false;
  std::jthread thread_{[this] {
    const WriterLock lock;
    has_started_.release();
    may_finish_.acquire();
    is_finished_ = true;
  }};
};

void WaitUntilAsleep(const std::atomic<pid_t>& thread) {
  for (std::string state; state != "S"; std::this_thread::yield()) {
    std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat") >>
        state >> state >> state;
  }
}

unspool_jit_status RegisterCode() {
  unspool_jit_code code = {};
  code.size = sizeof code;
  code.start = reinterpret_cast<const void*>(0x7000'0000'0000);
  code.code_size = 64;
  unspool_jit_handle handle = 0;
  return unspool_jit_register(&code, &handle);
}

pid_t RawClone() { return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); }

std::string OutcomeOfCopy(pid_t (*copy)(), const std::function<bool()>& body) {
  const pid_t child = copy();
  if (child != 0) return WaitFor(child);
  ArmWatchdog(10);
  _exit(body() ? 0 : 1);
}

TEST_ISOLATED(WriterLock, ExcludesOtherThreadsButNotItsOwn) {
  int count = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 300; ++i) {
        const WriterLock lock;
        const int before = count;
        EXPECT_FALSE(WriterLock().is_abandoned());
        std::this_thread::yield();
        count = before + 1;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(count, 1200);
}

TEST_ISOLATED(WriterLock, ForkInAHandlerOfAWaiterWaitsToo) {
  OtherWriter other;
  std::atomic<pid_t> waiter_id = 0;
  std::atomic<pid_t> forker_id = 0;
  std::string outcome;
  const ScopedHandler handler(SIGUSR1, [&](ucontext_t&) {
    forker_id = gettid();
    outcome = OutcomeOfCopy(fork, [&] { return other.is_finished(); });
  });
  std::thread waiter([&] {
    waiter_id = gettid();
    const WriterLock lock;
  });
  WaitUntilAsleep(waiter_id);
  pthread_kill(waiter.native_handle(), SIGUSR1);
  // It sleeps either for the lock or, wrongly, already for its child.
  WaitUntilAsleep(forker_id);
  other.Finish();
  waiter.join();
  EXPECT_EQ(outcome, ExitedWith(0));
}

TEST_ISOLATED(WriterLock, ForkInAHandlerOfTheHolderLetsBothFinish) {
  for (const auto copy : {fork, _Fork}) {
    pid_t child = -1;
    {
      const WriterLock lock;
      RunInHandler([&](ucontext_t&) { child = copy(); });
    }
    if (child == 0) {
      ArmWatchdog(10);
      _exit(RegisterCode());
    }
    EXPECT_EQ(WaitFor(child), ExitedWith(UNSPOOL_JIT_OK));
  }
}

TEST_ISOLATED(WriterLock, AChildThatLostAWriterRefusesChangesAndCanFork) {
  OtherWriter other;
  const auto refuses = [] {
    return RegisterCode() == UNSPOOL_JIT_OUT_OF_MEMORY &&
           unspool_prepare() == ENOMEM &&
           unspool_perf_export_stop() == UNSPOOL_PERF_OUT_OF_MEMORY;
  };
  for (const auto copy : std::array<pid_t (*)(), 2>{_Fork, RawClone}) {
    EXPECT_EQ(OutcomeOfCopy(copy, refuses), ExitedWith(0));
    EXPECT_EQ(
        OutcomeOfCopy(
            copy,
            [&] { return OutcomeOfCopy(fork, refuses) == ExitedWith(0); }),
        ExitedWith(0));
  }
  other.Finish();
  EXPECT_EQ(RegisterCode(), UNSPOOL_JIT_OK);
}

TEST_ISOLATED(WriterLock, AChildThatLostNoWriterWorks) {
  ASSERT_EQ(unspool_prepare(), 0);
  for (const auto copy : std::array<pid_t (*)(), 2>{_Fork, RawClone}) {
    EXPECT_EQ(
        OutcomeOfCopy(copy, [] { return RegisterCode() == UNSPOOL_JIT_OK; }),
        ExitedWith(0));
  }
}

}  // namespace
}  // namespace unspool::test
