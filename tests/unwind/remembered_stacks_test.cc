// A walk that takes frames from remembered stacks must give what a new walk
// would, however much of the old stack still lies in memory.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unspool/jit.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>
#include <vector>

#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/support/machine.h"
#include "tests/support/signals.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

uintptr_t RootPc() {
  FullTrace trace;
  trace.result = LibgccCapture(trace.buffer.data(), kMaxFrames, 0, 0);
  return trace.frames().back().pc;
}

// Registered code that never runs, with one shape of frame throughout.
class MadeUpFunction {
 public:
  MadeUpFunction(int number, unspool_jit_step shape)
      : start_(0x7000'0000'0000 + 64 * number), shape_(shape) {
    const unspool_jit_code code = Describe();
    EXPECT_EQ(unspool_jit_register(&code, &handle_), UNSPOOL_JIT_OK);
  }
  MadeUpFunction(const MadeUpFunction&) = delete;
  ~MadeUpFunction() { unspool_jit_unregister(handle_); }

  void Reshape(unspool_jit_step shape) {
    shape_ = shape;
    const unspool_jit_code code = Describe();
    EXPECT_EQ(unspool_jit_replace(handle_, &code), UNSPOOL_JIT_OK);
  }

  const unspool_jit_step& shape() const { return shape_; }
  uintptr_t call_site() const { return start_ + 16; }

 private:
  unspool_jit_code Describe() const {
    unspool_jit_code code = {};
    code.size = sizeof code;
    code.start = reinterpret_cast<const void*>(start_);
    code.code_size = 64;
    code.unwind = UNSPOOL_JIT_UNWIND_STEPS;
    code.steps = &shape_;
    code.step_count = 1;
    return code;
  }

  uintptr_t start_;
  unspool_jit_step shape_;
  unspool_jit_handle handle_ = 0;
};

// Makes calls and returns as a CPU would, which wipes nothing. It must be a
// local, since only the thread's own stack is remembered.
class MadeUpStack {
 public:
  size_t depth() const { return frames_.size(); }
  const unspool_registers& registers() const { return frames_.back(); }
  uintptr_t sp() const { return frames_.back().sp; }

  // `noise` is the size of an alloca, or what a saved fp is replaced by.
  void Call(const MadeUpFunction& function, uint32_t noise = 0) {
    const unspool_registers caller = frames_.back();
    const unspool_jit_step& shape = function.shape();
    const uintptr_t entry_sp = caller.sp - 8;
    At(entry_sp) = caller.pc;
    unspool_registers callee = caller;
    callee.pc = function.call_site();
    if (shape.frame_size == UNSPOOL_JIT_FRAME_POINTER_IS_SET) {
      At(callee.fp = entry_sp - 8) = caller.fp;
      callee.sp = callee.fp - uintptr_t{16} * (noise % 4);
    } else {
      callee.sp = entry_sp - shape.frame_size;
      if (shape.saved_fp_offset != 0) {
        At(entry_sp - shape.saved_fp_offset) = caller.fp;
        callee.fp = 1 + noise;
      }
    }
    frames_.push_back(callee);
  }

  void Return() { frames_.pop_back(); }

  // Overwrites the pc of a frame, where the innermost is number 0.
  void Smash(size_t number, uintptr_t pc) {
    At(frames_[depth() - 1 - number].sp - 8) = pc;
  }

  unspool_result Capture(std::span<unspool_frame> out, int skip = 0) const {
    return unspool_capture_registers(&frames_.back(), out.data(), out.size(),
                                     skip, 0);
  }

  testing::AssertionResult IsCapturedRightly(size_t max = 2048,
                                             size_t skip = 0) const {
    std::vector<unspool_frame> seen(max);
    const unspool_result result = Capture(seen, skip);
    const size_t left = depth() - skip;
    if (static_cast<size_t>(result.count) != std::min(left, max) ||
        result.end != (left > max ? UNSPOOL_END_BUFFER_FULL : UNSPOOL_END_ROOT))
      return testing::AssertionFailure()
             << result.count << " of " << left << " frames, and "
             << unspool_end_name(result.end);
    for (int i = 0; i < result.count; ++i) {
      const unspool_registers& truth = frames_[left - 1 - i];
      if (seen[i].pc != truth.pc || seen[i].sp != truth.sp)
        return testing::AssertionFailure() << "frame " << i << " is wrong";
    }
    return testing::AssertionSuccess();
  }

 private:
  uintptr_t& At(uintptr_t address) {
    return words_.at((address - AddressOf(words_.data())) / 8);
  }

  std::array<uintptr_t, 8192> words_ = {};
  std::vector<unspool_registers> frames_ = {
      {RootPc(), AddressOf(&words_.back()), 1, 1, 0, {}}};
};

// Nothing is remembered until a process has captured for a while.
void StartRemembering() {
  for (int i = 0; i < 100; ++i) {
    std::array<void*, 8> pcs;
    unspool_backtrace(pcs.data(), pcs.size());
  }
}

// Few and small, so that new frames often land exactly on old ones.
struct Functions {
  std::array<MadeUpFunction, 5> all = {{
      {0, {0, UNSPOOL_JIT_FRAME_POINTER_IS_SET, 0}},
      {1, {0, 8, 0}},
      {2, {0, 8, 8}},
      {3, {0, 24, 16}},
      {4, {0, 24, 0}},
  }};
};

// Changes the inner end of a stack of about `depth` frames, again and again.
void Wander(const Functions& functions, size_t depth, unsigned seed) {
  std::mt19937 random(seed);
  MadeUpStack stack;
  const auto call = [&] {
    stack.Call(functions.all[random() % 2 == 0 ? 0 : random() % 5], random());
  };
  for (int round = 0; round < 3000; ++round) {
    for (size_t i = random() % 7; i > 0 && stack.depth() > 1; --i)
      stack.Return();
    for (size_t i = random() % 6; i > 0; --i) call();
    while (stack.depth() < depth - 8) call();
    if (round % 16 == 0) {
      ASSERT_TRUE(stack.IsCapturedRightly(1 + random() % depth, random() % 4));
    }
    // In every other spell, no walk has room for the root.
    const size_t max = round / 500 % 2 == 0 ? 2048 : depth / 2;
    ASSERT_TRUE(stack.IsCapturedRightly(max)) << "in round " << round;
  }
}

TEST_ISOLATED(RememberedStacks, FollowsAStackThatWanders) {
  StartRemembering();
  const Functions functions;
  // A run has up to 255 frames. The walks fill the store several times over.
  for (const size_t depth : {40, 80, 258, 1100})
    Wander(functions, depth, depth);
}

TEST_ISOLATED(RememberedStacks, IsNotMixedUpAmongManyThreads) {
  StartRemembering();
  const Functions functions;
  std::vector<std::jthread> threads(80);
  for (size_t i = 0; i < threads.size(); ++i)
    threads[i] = std::jthread([&, i] { Wander(functions, 48, i); });
}

// Every return address of the old stack is still in its place.
TEST_ISOLATED(RememberedStacks, SeesThatAnAllocaHasSwallowedAFrame) {
  StartRemembering();
  const Functions functions;
  for (const MadeUpFunction& callee : functions.all) {
    MadeUpStack stack;
    for (int i = 0; i < 30; ++i) stack.Call(functions.all[0]);
    stack.Call(callee);
    stack.Call(functions.all[4]);
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(stack.IsCapturedRightly());
    for (int i = 0; i < 4; ++i) stack.Return();
    stack.Call(functions.all[0], 1);
    stack.Call(callee);
    stack.Call(functions.all[4]);
    EXPECT_TRUE(stack.IsCapturedRightly());
  }
}

// The old frames are still there, inside a local of a new one.
TEST_ISOLATED(RememberedStacks, DoesNotLookIntoAGuardPageInALiveFrame) {
  StartRemembering();
  const Functions functions;
  const MadeUpFunction large(5, {0, 40'008, 0});
  MadeUpStack stack;
  const MadeUpFunction small(6, {0, 392, 0});
  stack.Call(functions.all[1]);
  for (int i = 0; i < 90; ++i) stack.Call(small);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(stack.IsCapturedRightly());
  auto* const page =
      reinterpret_cast<void*>((stack.sp() + 8192) & ~uintptr_t{4095});
  for (int i = 0; i < 90; ++i) stack.Return();
  stack.Call(large);
  ASSERT_EQ(mprotect(page, 4096, PROT_NONE), 0);
  EXPECT_TRUE(stack.IsCapturedRightly());
  ASSERT_EQ(mprotect(page, 4096, PROT_READ | PROT_WRITE), 0);
}

// The size of the frame at `pc`, on a stack that never changes and on which
// each size leads to the root.
uintptr_t FrameSizeAt(uintptr_t pc, std::span<const uintptr_t> roots) {
  FullTrace trace;
  for (int i = 0; i < 3; ++i)
    trace = TraceOfRegisters({pc, AddressOf(roots.data()), 1, 1, 0, {}});
  EXPECT_TRUE(trace.complete());
  return trace.buffer[1].sp - trace.buffer[0].sp;
}

TEST_ISOLATED(RememberedStacks, TellsJunkFromAFullBuffer) {
  StartRemembering();
  constexpr size_t kMax = 40;
  constexpr uintptr_t kJunk = 0x1234;
  const Functions functions;
  for (const MadeUpFunction& function : functions.all) {
    MadeUpStack stack;
    for (size_t i = 0; i < kMax + 5; ++i) stack.Call(function);
    stack.Smash(kMax, kJunk);
    for (int round = 0; round < 4; ++round) {
      std::array<unspool_frame, kMax> frames;
      const unspool_result result = stack.Capture(frames);
      EXPECT_EQ(result.count, int{kMax});
      EXPECT_EQ(result.end, UNSPOOL_END_BAD_RETURN_ADDRESS) << round;
      EXPECT_EQ(result.address, kJunk);
    }
  }
}

[[gnu::noinline]] int BacktraceBelowJunk(std::span<void*> pcs) {
  auto* const slot =
      static_cast<void* volatile*>(__builtin_frame_address(0)) + 1;
  void* const return_address = *slot;
  *slot = reinterpret_cast<void*>(0x1234);
  const int count = unspool_backtrace(pcs.data(), pcs.size());
  *slot = return_address;
  return count;
}

// A walk for bare pcs does not keep track of methods.
TEST_ISOLATED(CachedWalk, StoresNoJunkInABareTrace) {
  std::array<void*, 8> pcs;
  for (int round = 0; round < 4; ++round)
    EXPECT_EQ(BacktraceBelowJunk(pcs), 1) << round;
}

TEST_ISOLATED(RememberedStacks, EndsWithTheRulesOfGeneratedCode) {
  StartRemembering();
  std::array<uintptr_t, 128> roots;
  roots.fill(RootPc());
  MadeUpFunction function(0, {0, 8, 0});
  EXPECT_EQ(FrameSizeAt(function.call_site(), roots), 16U);
  function.Reshape({0, 40, 0});
  EXPECT_EQ(FrameSizeAt(function.call_site(), roots), 48U);
}

TEST_ISOLATED(RememberedStacks, EndsWithTheRulesOfALibrary) {
  StartRemembering();
  std::array<uintptr_t, 128> roots;
  roots.fill(RootPc());
  std::vector<uintptr_t> pcs;
  for (const std::string size : {"256", "512"}) {
    const Library library(ElfBytes(FixturePath("twin_" + size + "_sha1.so"))
                              .WriteTemporary("twin.so"));
    // From bare registers, only a table's rules are cached.
    if (pcs.empty()) {
      ASSERT_EQ(unspool_prepare(), 0);
    }
    FullTrace truth;
    CallThrough(library.Get<Relay>("Plain"), [&] {
      truth.result = LibgccCapture(truth.buffer.data(), kMaxFrames, 0, 0);
    });
    const auto* frame = &*std::ranges::find_if(
        truth.frames(), [](const auto& each) { return IsIn(each.pc, "twin"); });
    pcs.push_back(frame->pc);
    EXPECT_EQ(FrameSizeAt(frame->pc, roots), frame[1].sp - frame->sp);
  }
  EXPECT_EQ(pcs[0], pcs[1]) << "the twins were not loaded at the same address";
}

// Otherwise the tests above would pass without them. A walk from an interrupted
// pc goes by the cache of rules alone.
TEST_ISOLATED(RememberedStacks, SaveInstructionsOnEveryOneOfManyStacks) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "most instructions are the sanitizer's";
#endif
  StartRemembering();
  const Functions functions;
  static unspool_registers start;
  MadeUpStack stack;
  const auto count_instructions = [&](bool remembers) {
    start = stack.registers();
    start.is_return_address = remembers;
    int count = 0;
    const ScopedHandler handler(SIGTRAP, [&](ucontext_t&) { ++count; });
    CallWithStepping(
        [](void*) {
          std::array<unspool_frame, 256> frames;
          unspool_capture_registers(&start, frames.data(), frames.size(), 0, 0);
        },
        nullptr);
    return count;
  };
  for (int round = 0; round < 3; ++round) {
    for (int depth = 200; depth < 208; ++depth) {
      while (stack.depth() > 1) stack.Return();
      for (int i = 0; i < depth; ++i)
        stack.Call(functions.all[1 + (i + depth) % 4]);
      if (round < 2) {
        ASSERT_TRUE(stack.IsCapturedRightly());
      } else {
        EXPECT_LT(3 * count_instructions(true), 2 * count_instructions(false));
      }
    }
  }
}

}  // namespace
}  // namespace unspool::test
