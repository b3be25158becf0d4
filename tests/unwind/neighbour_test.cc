// Nothing says where a fiber's stack ends, and the mapping above it may vanish
// at any instruction of a capture.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <csignal>
#include <cstring>

#include "tests/support/fiber.h"
#include "tests/support/isolation.h"
#include "tests/support/machine.h"
#include "tests/support/signals.h"
#include "tests/support/trace.h"

namespace unspool::test {
namespace {

constexpr size_t kStackSize = 64 << 10;
constexpr size_t kNeighbourSize = 32 << 10;

bool IsAtSystemCall(const ucontext_t& context) {
  return std::memcmp(reinterpret_cast<const void*>(RegistersOf(context).pc),
                     "\x0f\x05", 2) == 0;
}

// A fiber's stack, with other memory directly above.
class Neighbours {
 public:
  std::span<std::byte> stack() const {
    return memory_.bytes().first(kStackSize);
  }
  std::span<std::byte> above() const {
    return memory_.bytes().subspan(kStackSize);
  }

  // Runs `capture` on the fiber, and counts its plain loads from above. The
  // memory is readable only during system calls, so that each such load faults.
  int CountLoadsFromAbove(void (*capture)(void*), void* argument) const {
    const GuardedMemory for_handlers;
    const ScopedAlternateStack alternate(for_handlers.bytes());
    int loads = 0;
    const ScopedHandler step(SIGTRAP, [&](ucontext_t& context) {
      Protect(IsAtSystemCall(context) ? PROT_READ : PROT_NONE);
    });
    const ScopedHandler fault(SIGSEGV, [&](ucontext_t&) {
      ++loads;
      Protect(PROT_READ);
    });
    Fiber(stack(), [&](Fiber&) {
      // Stepping is slow, and a warm capture is short.
      capture(argument);
      CallWithStepping(capture, argument);
    }).Resume();
    Protect(PROT_READ | PROT_WRITE);
    return loads;
  }

 private:
  void Protect(int protection) const {
    mprotect(above().data(), above().size(), protection);
  }

  GuardedMemory memory_{kStackSize + kNeighbourSize};
};

FullTrace fiber_trace;

TEST_ISOLATED(Neighbour, ALoadIsNoticed) {
  const Neighbours memory;
  EXPECT_EQ(memory.CountLoadsFromAbove(
                [](void* above) {
                  fiber_trace.result.count = *static_cast<volatile int*>(above);
                },
                memory.above().data()),
            1);
}

TEST_ISOLATED(Neighbour, AParkedFiberIsCopied) {
  const Neighbours memory;
  Fiber parked(memory.above().first(12 << 10),
               [](Fiber& self) { self.Park(); });
  parked.Resume();
  unspool_registers registers = parked.registers();
  EXPECT_EQ(memory.CountLoadsFromAbove(
                [](void* given) {
                  fiber_trace.result = unspool_capture_registers(
                      static_cast<unspool_registers*>(given),
                      fiber_trace.buffer.data(), kMaxFrames, 0, 0);
                },
                &registers),
            0);
  EXPECT_TRUE(fiber_trace.complete()) << fiber_trace;
}

[[gnu::noinline]] void CaptureWithCallersFramePointerAt(void* address) {
  auto* const slot = static_cast<void* volatile*>(__builtin_frame_address(0));
  void* const saved = *slot;
  *slot = address;
  fiber_trace.result =
      unspool_capture(fiber_trace.buffer.data(), kMaxFrames, 0, 0);
  *slot = saved;
}

TEST_ISOLATED(Neighbour, IsCopiedIfASmashedFramePointerLeadsThere) {
  const Neighbours memory;
  EXPECT_EQ(memory.CountLoadsFromAbove(
                [](void* above) {
                  // This gives the function a frame pointer.
                  void* volatile frame = __builtin_frame_address(0);
                  CaptureWithCallersFramePointerAt(above);
                  static_cast<void>(frame);
                },
                &memory.above()[256]),
            0);
  EXPECT_EQ(fiber_trace.result.count, 2) << fiber_trace;
  EXPECT_EQ(fiber_trace.result.end, UNSPOOL_END_ZERO_RETURN_ADDRESS);
}

}  // namespace
}  // namespace unspool::test
