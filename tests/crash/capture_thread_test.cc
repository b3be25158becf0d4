// Another thread's stack, against that thread's own account.
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>
#include <unspool/unspool.hpp>

#include "tests/support/trace.h"

namespace unspool::test {
namespace {

class Worker {
 public:
  // A thread can keep the pause away only with the raw system call.
  explicit Worker(bool is_deaf = false)
      : thread_([this, is_deaf] {
          const uint64_t all = UINT64_MAX;
          if (is_deaf)
            syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, nullptr, sizeof all);
          Spin();
        }) {
    while (id == 0) std::this_thread::yield();
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { may_end_ = true; }

  std::atomic<int> id = 0;
  std::vector<unspool_frame> callers = std::vector<unspool_frame>(64);

 private:
  [[gnu::noinline]] void Spin() {
    callers.resize(LibgccCapture(callers.data(), 64, 1, 0).count);
    id = gettid();
    while (!may_end_) usleep(100);
  }

  std::atomic<bool> may_end_ = false;
  std::jthread thread_;
};

TEST(CaptureThread, GivesItsWholeStackToSeveralWatchdogs) {
  const Worker worker;
  const auto watch = [&] {
    for (int round = 0; round < 50; ++round) {
      Trace<64> trace;
      errno = EDOM;
      ASSERT_EQ(trace.CaptureThread(worker.id, 20000), 0);
      EXPECT_EQ(errno, EDOM);
      ASSERT_TRUE(trace.complete());
      ASSERT_GT(trace.size(), worker.callers.size());
      EXPECT_TRUE(std::equal(
          worker.callers.begin(), worker.callers.end(),
          trace.end() - worker.callers.size(),
          [](const Frame& a, const Frame& b) { return a.pc == b.pc; }));
    }
  };
  const std::jthread rival(watch);
  watch();
}

TEST(CaptureThread, TwoThreadsMayWatchEachOther) {
  std::atomic<int> ids[2] = {};
  std::latch started(2);
  std::latch done(2);
  const auto watch = [&](int own) {
    ids[own] = gettid();
    started.arrive_and_wait();
    Trace<8> trace;
    for (int round = 0; round < 20; ++round)
      EXPECT_EQ(trace.CaptureThread(ids[1 - own], 20000), 0);
    done.arrive_and_wait();
  };
  const std::jthread other(watch, 1);
  watch(0);
}

TEST(CaptureThread, SaysWhyThereIsNoStack) {
  Trace<64> trace;
  const Worker deaf(true);
  EXPECT_EQ(trace.CaptureThread(deaf.id, 20), ETIMEDOUT);
  EXPECT_TRUE(trace.empty());
  EXPECT_EQ(trace.CaptureThread(gettid(), 20), EINVAL);
  EXPECT_EQ(trace.CaptureThread(-1, 20), EINVAL);
  EXPECT_EQ(trace.CaptureThread(INT_MAX, 20), ESRCH);
  EXPECT_EQ(trace.CaptureThread(Worker().id, 20000), 0);
}

}  // namespace
}  // namespace unspool::test
