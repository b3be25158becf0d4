// Junk registers, damaged stacks and corrupt CFI give a short trace and a
// reason, and never a fault.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csetjmp>
#include <cstring>
#include <iostream>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/fiber.h"
#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/support/machine.h"
#include "tests/support/seccomp.h"
#include "tests/support/signals.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"
#include "tests/unwind/junk.h"

namespace unspool::test {
namespace {

using ::testing::AnyOf;

using EndCounts = std::map<uint32_t, int>;

void Print(const EndCounts& ends) {
  for (const auto& [end, count] : ends) {
    std::cout << unspool_end_name(end) << ": " << count << "; ";
  }
  std::cout << '\n';
}

void WalkJunk(uint64_t seed, int contexts) {
  JunkSource junk(seed);
  EndCounts ends;
  int longest = 0;
  for (int i = 0; i < contexts; ++i) {
    const bool bare_registers = i % 2 == 0;
    const ucontext_t context = junk.NextContext();
    const unspool_registers registers =
        bare_registers ? junk.NextRegisters() : RegistersOf(context);
    errno = EDOM;
    const FullTrace trace =
        bare_registers ? TraceOfRegisters(registers) : TraceOfContext(&context);
    PcTrace bare;
    bare.count =
        unspool_backtrace_context(&context, bare.pcs.data(), kMaxFrames);
    ASSERT_EQ(errno, EDOM);
    ASSERT_EQ(junk.map().FindFault(trace), "") << "context " << i << trace;
    ASSERT_GE(bare.count, 1);
    ASSERT_EQ(AddressOf(bare.pcs[0]), RegistersOf(context).pc);
    if (registers.is_return_address == 0 || trace.result.count > 0) {
      ASSERT_GE(trace.result.count, 1);
      ASSERT_EQ(trace.buffer[0].pc, registers.pc);
      ASSERT_EQ(trace.buffer[0].sp, registers.sp);
    }
    ++ends[trace.result.end];
    longest = std::max(longest, trace.result.count);
  }
  Print(ends);
  // The junk must be good enough to get past the first step.
  EXPECT_GE(longest, 5);
  for (const uint32_t end :
       {UNSPOOL_END_ROOT, UNSPOOL_END_UNREADABLE_MEMORY,
        UNSPOOL_END_BAD_RETURN_ADDRESS, UNSPOOL_END_NO_PROGRESS}) {
    EXPECT_GT(ends[end], 0) << unspool_end_name(end);
  }
}

TEST_BOTH_WAYS(Junk, OnTheMainThread) { WalkJunk(1, 20'000); }

TEST_BOTH_WAYS(Junk, OnAnotherThread) {
  std::thread(WalkJunk, 2, 4'000).join();
}

TEST_ISOLATED(Junk, WhereProcessVmReadvFails) {
  FilterSystemCall(SYS_process_vm_readv, SECCOMP_RET_ERRNO | EPERM);
  WalkJunk(3, 4'000);
}

TEST_ISOLATED(Junk, WhereProcessVmReadvKills) {
  FilterSystemCall(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
  WalkJunk(4, 4'000);
}

// Fills the frame of its caller with `filler` for the length of one capture.
struct Smash {
  uintptr_t filler;
  bool spare_return_address;
  FullTrace before = {};
  FullTrace during = {};
};

void CaptureSmashed(void* argument) {
  auto& smash = *static_cast<Smash*>(argument);
  smash.before.result =
      unspool_capture(smash.before.buffer.data(), kMaxFrames, 1, 0);
  const Frames callers = smash.before.frames();
  const std::span frame(reinterpret_cast<uintptr_t*>(callers[0].sp),
                        reinterpret_cast<uintptr_t*>(callers[1].sp));
  const std::vector<uintptr_t> saved(frame.begin(), frame.end());
  for (uintptr_t& word : frame) {
    const bool spared = smash.spare_return_address && word == callers[1].pc;
    if (!spared) word = smash.filler;
  }
  smash.during.result =
      unspool_capture(smash.during.buffer.data(), kMaxFrames, 1, 0);
  std::copy(saved.begin(), saved.end(), frame.begin());
}

unspool_result ExpectTruePrefix(Relay* relay, Smash smash, size_t length) {
  relay(CaptureSmashed, &smash);
  EXPECT_TRUE(smash.before.complete()) << smash.before;
  EXPECT_EQ(smash.during.frames().size(), length) << smash.during;
  EXPECT_EQ(CommonPrefix(smash.before.frames(), smash.during.frames()), length);
  return smash.during.result;
}

TEST_BOTH_WAYS(SmashedStack, EndsAtTheDamage) {
  constexpr uintptr_t kText = 0x4141414141414141;
  // Data that ends in the bytes of a real call instruction.
  static std::array<char, 16> data = {};
  std::memcpy(data.data(), static_cast<char*>(__builtin_return_address(0)) - 8,
              8);
  std::array<char, 16> local = {};
  for (const char* build : {"gcc_O2_fp.so", "gcc_O2_nofp.so"}) {
    const Library library(FixturePath(build));
    PrepareIfAsked();
    Relay* relay = library.Get<Relay>("SavesRegisters");
    for (const uintptr_t filler :
         {kText, AddressOf(&data[8]), AddressOf(&local[8]), uintptr_t{0}}) {
      const unspool_result result = ExpectTruePrefix(relay, {filler, false}, 1);
      EXPECT_EQ(result.end, filler == 0 ? UNSPOOL_END_ZERO_RETURN_ADDRESS
                                        : UNSPOOL_END_BAD_RETURN_ADDRESS);
      EXPECT_EQ(result.address, filler);
    }
    // Now only the saved frame pointer matters, one frame further out.
    for (const uintptr_t filler : {kText, uintptr_t{0}}) {
      EXPECT_THAT(
          ExpectTruePrefix(relay, {filler, true}, 2).end,
          AnyOf(UNSPOOL_END_UNREADABLE_MEMORY, UNSPOOL_END_NO_PROGRESS));
    }
  }
}

// Walks a fiber from inside and parked, calls `release`, and walks it again.
void ExpectReleaseIsNoticed(std::span<std::byte> stack,
                            const std::function<void()>& release) {
  Fiber fiber(stack, [](Fiber& self) {
    Comparison running;
    running.Capture();
    EXPECT_TRUE(running.actual.complete()) << running;
    self.Park();
  });
  fiber.Resume();
  ASSERT_TRUE(TraceOfRegisters(fiber.registers()).complete());
  ASSERT_TRUE(TraceOfContext(&fiber.context()).complete());
  release();
  for (const FullTrace& trace : {TraceOfRegisters(fiber.registers()),
                                 TraceOfContext(&fiber.context())}) {
    EXPECT_EQ(trace.result.count, 1) << trace;
    EXPECT_EQ(trace.result.end, UNSPOOL_END_UNREADABLE_MEMORY);
    EXPECT_LT(trace.result.address - AddressOf(stack.data()), stack.size());
  }
}

TEST_BOTH_WAYS(FreedFiberStack, Unmapped) {
  std::optional<GuardedMemory> stack(std::in_place);
  ExpectReleaseIsNoticed(stack->bytes(), [&] { stack.reset(); });
}

TEST_BOTH_WAYS(FreedFiberStack, Protected) {
  const GuardedMemory stack;
  ExpectReleaseIsNoticed(stack.bytes(), [&] { stack.Protect(PROT_NONE); });
}

// The kernel shows both stacks as one mapping, so the mapping that holds the
// thread's sp says too much about what will stay readable.
TEST_BOTH_WAYS(FreedFiberStack, DirectlyBelowTheThreadsStack) {
  constexpr size_t kHalf = size_t{1} << 20;
  GuardedMemory both(2 * kHalf);
  const auto run = [](void* argument) -> void* {
    Comparison own;
    own.Capture();
    EXPECT_TRUE(own.Agrees()) << own;
    const auto low =
        static_cast<GuardedMemory*>(argument)->bytes().first(kHalf);
    ExpectReleaseIsNoticed(
        low, [&] { ASSERT_EQ(mprotect(low.data(), kHalf, PROT_NONE), 0); });
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, &both.bytes()[kHalf], kHalf);
  pthread_t thread = {};
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &both), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

// libgcc must not see the CFI of these relays: it would abort or fault.
[[gnu::noinline]] void CaptureCallers(void* argument) {
  auto& trace = *static_cast<FullTrace*>(argument);
  trace.result = unspool_capture(trace.buffer.data(), kMaxFrames, 1, 0);
}

TEST_BOTH_WAYS(CorruptCfi, EachFaultHasItsReason) {
  const Library library(FixturePath("bad_cfi.so"));
  PrepareIfAsked();
  const MemoryMap map;
  const std::map<std::string, uint32_t> cases = {
      {"UnknownOpcode", UNSPOOL_END_BAD_CFI},
      {"RestoresNothing", UNSPOOL_END_BAD_CFI},
      {"LoopsForever", UNSPOOL_END_BAD_CFI},
      {"PopsEmptyStack", UNSPOOL_END_BAD_CFI},
      {"DividesByZero", UNSPOOL_END_BAD_CFI},
      {"ReadsAddressEight", UNSPOOL_END_UNREADABLE_MEMORY},
      {"IsItsOwnCaller", UNSPOOL_END_NO_PROGRESS},
      {"NeedsScratchRegister", UNSPOOL_END_UNKNOWN_REGISTER}};
  for (const auto& [name, end] : cases) {
    FullTrace trace;
    library.Get<Relay>(name.c_str())(CaptureCallers, &trace);
    EXPECT_EQ(trace.result.end, end) << name << trace;
    EXPECT_EQ(trace.result.count, 1) << name << trace;
    EXPECT_EQ(map.FindFault(trace), "") << name << trace;
  }
}

void WalkWithRandomDamage(const char* build, const char* section) {
  std::mt19937 random(1);
  const ElfBytes original(FixturePath(build));
  EndCounts ends;
  for (int round = 0; round < 150; ++round) {
    ElfBytes damaged = original;
    const std::span<char> bytes = damaged.Section(section);
    ASSERT_FALSE(bytes.empty());
    for (int i = 0; i < 1 << (round % 6); ++i) {
      bytes[random() % bytes.size()] =
          static_cast<char>(random() % 4 == 0 ? 0xff : random());
    }
    // A build ID of its own keeps earlier rounds' rules from being reused.
    const std::span<char> build_id = damaged.Section(".note.gnu.build-id");
    ASSERT_FALSE(build_id.empty());
    build_id.back() = static_cast<char>(round);
    const Library library(damaged.WriteTemporary("damaged.so"));
    // It may rightly report a module that was left without a table.
    if (is_prepared_run) unspool_prepare();
    const MemoryMap map;
    for (const char* shape : kFrameShapes) {
      FullTrace trace;
      library.Get<Relay>(shape)(CaptureCallers, &trace);
      ASSERT_EQ(map.FindFault(trace), "") << "round " << round << trace;
      ASSERT_GE(trace.result.count, 1);
      ASSERT_TRUE(IsIn(trace.buffer[0].pc, "damaged.so")) << trace;
      ++ends[trace.result.end];
    }
  }
  Print(ends);
  EXPECT_GT(ends[UNSPOOL_END_ROOT], 0);
}

TEST_BOTH_WAYS(CorruptCfi, InEhFrame) {
  WalkWithRandomDamage("gcc_O2_nofp.so", ".eh_frame");
}

TEST_BOTH_WAYS(CorruptCfi, InEhFrameHdr) {
  WalkWithRandomDamage("gcc_O2_nofp.so", ".eh_frame_hdr");
}

TEST_BOTH_WAYS(CorruptCfi, InDebugFrame) {
  WalkWithRandomDamage("debug_frame_only.so", ".debug_frame");
}

void ExpectCallerFound(Relay* relay, uintptr_t target) {
  FullTrace from_context;
  FullTrace from_handler;
  sigjmp_buf recovery;
  const ScopedHandler handler(SIGSEGV, [&](ucontext_t& context) {
    from_context = TraceOfContext(&context);
    CaptureCallers(&from_handler);
    siglongjmp(recovery, 1);
  });
  // The same call instruction first reaches a function, which shows the truth.
  Comparison sound;
  volatile int round = 0;
  while (round < 2) {
    auto* volatile callback = round == 0
                                  ? Comparison::CaptureInto
                                  : reinterpret_cast<void (*)(void*)>(target);
    if (sigsetjmp(recovery, 1) == 0) relay(callback, &sound);
    round = round + 1;
  }
  const Frames frames = from_context.frames();
  ASSERT_TRUE(from_context.complete()) << from_context;
  EXPECT_EQ(frames[0].pc, target);
  EXPECT_EQ(frames[1].method, UNSPOOL_METHOD_FAILED_CALL);
  EXPECT_TRUE(IsIn(frames[1].pc, "gcc_O2_")) << from_context;
  EXPECT_TRUE(EndsWith(sound.libgcc.frames(), frames.subspan(1)))
      << from_context << sound;
  EXPECT_TRUE(EndsWith(from_handler.frames(), frames)) << from_handler;
}

// The top of the stack holds what a call that is long over left there.
TEST_ISOLATED(FailedCall, IsNotClaimedForACallThatWentElsewhere) {
  FullTrace stale;
  CaptureCallers(&stale);
  alignas(16) std::array<uintptr_t, 8> stack = {0, stale.buffer[0].pc,
                                                stale.buffer[0].pc};
  const auto walk_from = [&](size_t slot, unsigned options) {
    unspool_registers registers = {};
    registers.sp = AddressOf(&stack[slot]);
    FullTrace trace;
    trace.result = unspool_capture_registers(&registers, trace.buffer.data(), 2,
                                             0, options);
    return trace;
  };
  EXPECT_EQ(walk_from(2, 0).result.count, 1);
  EXPECT_EQ(walk_from(1, UNSPOOL_NO_GUESS).result.count, 1);
  // With sp as at a function's entry, it may have been a tail call.
  const FullTrace guessed = walk_from(1, 0);
  ASSERT_EQ(guessed.result.count, 2);
  EXPECT_EQ(guessed.buffer[1].method, UNSPOOL_METHOD_GUESS);
}

TEST_BOTH_WAYS(FailedCall, FindsItsCaller) {
  static uintptr_t module_data = 1;
  const GuardedMemory anonymous_data;
  for (const char* build : {"gcc_O2_fp.so", "gcc_O2_nofp.so"}) {
    const Library library(FixturePath(build));
    PrepareIfAsked();
    for (const uintptr_t target :
         {uintptr_t{0}, uintptr_t{0x18}, AddressOf(&module_data),
          anonymous_data.begin(), anonymous_data.end()}) {
      SCOPED_TRACE(DescribeAddress(target));
      ExpectCallerFound(library.Get<Relay>("Plain"), target);
    }
  }
}

}  // namespace
}  // namespace unspool::test
