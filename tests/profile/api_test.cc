// A program that profiles itself.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool/crash.h>
#include <unspool/profile.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "tests/profile/recording.h"
#include "tests/profile/workloads/spin.h"
#include "tests/support/fiber.h"
#include "tests/support/process.h"

SPINNER(Outside)
SPINNER(Inside)
SPINNER(InEarlierThread)
SPINNER(InLaterThread)

namespace unspool::test {
namespace {

using testing::HasSubstr;

class Api : public testing::Test {
 protected:
  int Start() {
    return unspool_profile_start(&options_, message_, sizeof message_);
  }
  int Stop() { return unspool_profile_stop(message_, sizeof message_); }

  const std::string helper_ = UnspoolPath();
  const std::string path_ = MakeFolder() + "/a.pb.gz";
  unspool_profile_options options_ = {
      sizeof options_, path_.c_str(), nullptr, 999, 0, helper_.c_str()};
  char message_[2000] = {};
};

TEST_F(Api, SamplesAllThreadsBetweenStartAndStop) {
  std::atomic<bool> is_started = false;
  std::thread earlier([&] {
    is_started.wait(false);
    usleep(100000);
    InEarlierThread(200000);
  });
  Outside(50000);
  ASSERT_EQ(Start(), 0) << message_;
  is_started = true;
  is_started.notify_all();
  std::thread(InLaterThread, 300000).join();
  Inside(200000);
  earlier.join();
  ASSERT_EQ(Stop(), 0) << message_;
  Outside(50000);
  EXPECT_THAT(message_, HasSubstr("unspool: wrote " + path_));
  const Recorded recorded(path_);
  for (const char* function : {"Inside", "InEarlierThread", "InLaterThread"})
    EXPECT_GT(recorded.WeightOf(function), 120e6) << function;
  EXPECT_EQ(recorded.WeightOf("Outside"), 0);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1)
      << "the helper must not be our child";
}

TEST_F(Api, StartsAgainAndAgainAmongBusyThreadsAndDumps) {
  const std::string dumps = MakeFolder();
  std::atomic<bool> is_done = false;
  std::thread churn([&] {
    while (!is_done)
      std::thread([] {
        unspool_profile_add_thread();
        Outside(1000);
      }).join();
  });
  options_.frequency = 10000;
  for (int round = 0; round < 3; ++round) {
    ASSERT_EQ(Start(), 0) << message_;
    const unspool_crash_options dump = {
        sizeof dump,
        UNSPOOL_CRASH_NO_HELPER | UNSPOOL_CRASH_FILES_ONLY,
        0,
        dumps.c_str(),
        nullptr,
        0,
        0};
    EXPECT_EQ(unspool_dump_threads(&dump), 0);
    EXPECT_EQ(setuid(getuid()), 0);
    Inside(100000);
    ASSERT_EQ(Stop(), 0) << message_;
    EXPECT_GT(Recorded(path_).WeightOf("Inside"), 10e6);
  }
  is_done = true;
  churn.join();
}

TEST_F(Api, LeavesAThreadOnASmallFiberAlone) {
  std::atomic<bool> is_running = false;
  static std::atomic<bool> is_done;
  std::thread thread([&] {
    // A signal's frame does not fit below what the fiber has used.
    const GuardedMemory stack(4096);
    Fiber(stack.bytes(), [&](Fiber&) {
      [[maybe_unused]] volatile char used[2000] = {};
      for (is_running = true; !is_done;) {
      }
    }).Resume();
  });
  while (!is_running) usleep(1000);
  EXPECT_EQ(Start(), 0) << message_;
  Inside(200000);
  EXPECT_EQ(Stop(), 0) << message_;
  is_done = true;
  thread.join();
  EXPECT_THAT(message_, HasSubstr("cannot be signalled safely"));
}

TEST_F(Api, LeavesAProfileIfTheProgramIsKilled) {
  WaitFor(StartChild([&] {
    if (Start() != 0) return 1;
    Inside(200000);
    return raise(SIGKILL);
  }));
  for (int i = 0; i < 3000 && !std::filesystem::exists(path_); ++i)
    usleep(10000);
  EXPECT_GT(Recorded(path_).WeightOf("Inside"), 120e6);
}

TEST_F(Api, RefusesWithTheCause) {
  const auto expect = [&](auto change, int error, const char* cause) {
    unspool_profile_options changed = options_;
    change(changed);
    EXPECT_EQ(unspool_profile_start(&changed, message_, sizeof message_), error)
        << cause;
    EXPECT_THAT(message_, HasSubstr(cause));
  };
  expect([](auto& options) { options.size = 8; }, EINVAL, "wrong size");
  expect([](auto& options) { options.event = "none"; }, EINVAL,
         "there is no event 'none'");
  expect([](auto& options) { options.max_overhead_percent = -1; }, EINVAL,
         "from 0.01 to 50");
  expect([](auto& options) { options.path = "/no/such/a.html"; }, EIO,
         "cannot write '/no/such/a.html'");
  expect([](auto& options) { options.helper_path = "/no/such"; }, ENOENT,
         "cannot run /no/such");
  expect([](auto& options) { options.helper_path = "/bin/true"; }, EIO,
         "without a word");
  EXPECT_EQ(Stop(), EINVAL);
  ASSERT_EQ(Start(), 0);
  expect([](auto&) {}, EBUSY, "already");
  std::filesystem::remove_all(std::filesystem::path(path_).parent_path());
  EXPECT_EQ(Stop(), EIO);
  EXPECT_THAT(message_, HasSubstr("cannot write"));
  EXPECT_EQ(unspool_profile_stop(nullptr, 0), EINVAL);
}

}  // namespace
}  // namespace unspool::test
