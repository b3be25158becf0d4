// The caches are mapped on first use, which a process may not allow.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "tests/faults/scene.h"
#include "tests/support/isolation.h"
#include "tests/support/machine.h"
#include "tests/support/seccomp.h"
#include "tests/support/signals.h"

namespace unspool::test {
namespace {

size_t MappedBytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * getpagesize();
}

bool IsRightInScene(const Scene& scene) {
  bool is_right = false;
  scene.Enter([&] { is_right = Scene::IsRight(TraceFromHere()); });
  return is_right;
}

// Whether repeating a capture takes no more steps than cached rules need.
bool BecomesQuick() {
  const auto capture = [](void*) { TraceFromHere(); };
  int steps = 0;
  // No stack here is so deep, and an uncached capture takes seconds to step.
  constexpr int kHopeless = 200 * 100;
  const ScopedHandler handler(SIGTRAP, [&](ucontext_t& context) {
    if (++steps == kHopeless) StopStepping(context);
  });
  // One round caches the rules, and the next may remember the stack.
  for (int round = 0; round < 3; ++round) {
    steps = 0;
    CallWithStepping(capture, nullptr);
  }
  return steps < std::min(kHopeless, 200 * TraceFromHere().result.count);
}

TEST_ISOLATED(Caches, TakeOnlyWhatOneThreadNeeds) {
  const size_t before = MappedBytes();
  EXPECT_TRUE(TraceFromHere().complete());
  EXPECT_LT(MappedBytes() - before, size_t{2} << 20);
  EXPECT_TRUE(BecomesQuick());
}

TEST_ISOLATED(Caches, LeaveAFreshHoleEmpty) {
  constexpr size_t kSize = 8 << 20;
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS;
  void* const hole = mmap(nullptr, kSize, PROT_NONE, kFlags, -1, 0);
  ASSERT_EQ(munmap(hole, kSize), 0);
  EXPECT_TRUE(TraceFromHere().complete());
  EXPECT_EQ(mmap(hole, kSize, PROT_NONE, kFlags, -1, 0), hole);
}

TEST_ISOLATED(Caches, AreNotMappedInASandbox) {
  const Scene scene;
  FilterSystemCall(SYS_mmap, SECCOMP_RET_KILL_PROCESS);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(IsRightInScene(scene));
}

TEST_ISOLATED(Caches, ServeASandboxAfterPrepare) {
  ASSERT_EQ(unspool_prepare(), 0);
  FilterSystemCall(SYS_mmap, SECCOMP_RET_KILL_PROCESS);
  EXPECT_TRUE(BecomesQuick());
}

// The next test runs this one again.
TEST_ISOLATED(Caches, MakeCapturesQuick) { EXPECT_TRUE(BecomesQuick()); }

TEST_ISOLATED(Caches, ServeAProgramThatStartsInASandbox) {
  FilterSystemCall(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
  EXPECT_THAT(OutputOf({"env", "-u", "XML_OUTPUT_FILE", "-u", "GTEST_OUTPUT",
                        "-u", "TEST_PREMATURE_EXIT_FILE",
                        "/proc/" + std::to_string(getpid()) + "/exe",
                        "--gtest_filter=Caches.MakeCapturesQuick"}),
              testing::HasSubstr("[  PASSED  ] 1 test"));
}

TEST_ISOLATED(Caches, AreMappedOnceThereIsRoomAgain) {
  const Scene scene;
  rlimit limit = {};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &limit), 0);
  const rlimit tight = {MappedBytes() + (16 << 10), limit.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  const bool is_right_at_first = IsRightInScene(scene);
  const bool is_right = is_right_at_first && IsRightInScene(scene);
  const bool is_quick = BecomesQuick();
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
  EXPECT_TRUE(is_right);
  EXPECT_FALSE(is_quick);
  EXPECT_TRUE(BecomesQuick());
}

}  // namespace
}  // namespace unspool::test
