// A capture is interrupted part of the way, and may never go on.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <semaphore.h>

#include <csetjmp>
#include <thread>

#include "tests/faults/scene.h"
#include "tests/support/isolation.h"
#include "tests/support/machine.h"
#include "tests/support/signals.h"

namespace unspool::test {
namespace {

// Makes a cold capture and then a warm one, and calls `interrupt` after each of
// their instructions. Returns how many there were.
int StepThroughCaptures(
    const Scene& scene,
    const std::function<void(int step, ucontext_t& context)>& interrupt) {
  int steps = 0;
  std::array<FullTrace, 2> traces;
  scene.Enter([&] {
    {
      const ScopedHandler handler(
          SIGTRAP, [&](ucontext_t& context) { interrupt(steps++, context); });
      CallWithStepping(
          [](void* argument) {
            auto* out = static_cast<FullTrace*>(argument);
            for (int i = 0; i < 2; ++i)
              out[i].result =
                  unspool_capture(out[i].buffer.data(), kMaxFrames, 0, 0);
          },
          traces.data());
    }
    for (const FullTrace& trace : traces) EXPECT_TRUE(Scene::IsRight(trace));
  });
  return steps;
}

// Whether writers can still work, and readers see their work.
int CarryOn(const Scene& scene) {
  const bool is_fine =
      scene.TracesAreRight() && scene.Replace() == UNSPOOL_JIT_OK &&
      scene.TracesAreRight() && Scene("clang_O2_nofp.so").TracesAreRight();
  return is_fine ? 0 : 1;
}

// A fork at every instruction would take minutes.
bool IsSampled(int step) { return step % 409 == 0; }

TEST_BOTH_WAYS(Interruption, ByAnotherCaptureAtEveryInstruction) {
  const Scene scene;
  PrepareIfAsked();
  int wrong = 0;
  const int steps =
      StepThroughCaptures(scene, [&](int step, ucontext_t& context) {
        wrong += !Scene::IsRight(step % 2 == 0 ? TraceOfContext(&context)
                                               : TraceFromHere());
        if (wrong != 0) StopStepping(context);
      });
  EXPECT_EQ(wrong, 0);
  EXPECT_GT(steps, 5000);
}

// Those above warm the cache at their first step. These leave the outer frames
// cold, and a writer frees the tables that the interrupted capture reads.
TEST_BOTH_WAYS(Interruption, ByShortCapturesAndAWriter) {
  const Scene scene;
  PrepareIfAsked();
  int failures = 0;
  StepThroughCaptures(scene, [&](int step, ucontext_t& context) {
    std::array<unspool_frame, 1> frame;
    failures += unspool_capture_context(&context, frame.data(), 1, 0, 0).end !=
                UNSPOOL_END_BUFFER_FULL;
    if (step % 1009 == 0) failures += scene.Replace() != UNSPOOL_JIT_OK;
  });
  EXPECT_EQ(failures, 0);
}

// A child is forked only so that the parent can go on to the next instruction.
TEST_BOTH_WAYS(Interruption, ThatLeavesBySiglongjmp) {
  const Scene scene;
  PrepareIfAsked();
  static sigjmp_buf outside;
  if (sigsetjmp(outside, 1) != 0) _exit(CarryOn(scene));
  std::vector<pid_t> children;
  children.reserve(10'000);
  StepThroughCaptures(scene, [&](int step, ucontext_t& /*context*/) {
    if (!IsSampled(step)) return;
    children.push_back(fork());
    if (children.back() != 0) return;
    ArmWatchdog(60);
    siglongjmp(outside, 1);
  });
  EXPECT_GT(children.size(), 10U);
  for (const pid_t child : children) EXPECT_EQ(WaitFor(child), ExitedWith(0));
}

TEST_BOTH_WAYS(Interruption, ByAForkThatLosesTheReader) {
  const Scene scene;
  PrepareIfAsked();
  sem_t paused;
  sem_t resumed;
  sem_init(&paused, 0, 0);
  sem_init(&resumed, 0, 0);
  bool is_done = false;
  std::thread reader([&] {
    StepThroughCaptures(scene, [&](int step, ucontext_t& /*context*/) {
      if (!IsSampled(step)) return;
      sem_post(&paused);
      sem_wait(&resumed);
    });
    is_done = true;
    sem_post(&paused);
  });
  int forks = 0;
  for (; sem_wait(&paused) == 0 && !is_done; sem_post(&resumed), ++forks) {
    const auto in_child = [&] {
      return forks % 8 == 0 && unspool_prepare() != 0 ? 1 : CarryOn(scene);
    };
    EXPECT_EQ(WaitFor(StartChild(in_child)), ExitedWith(0));
  }
  reader.join();
  EXPECT_GT(forks, 10);
}

}  // namespace
}  // namespace unspool::test
