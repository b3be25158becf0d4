// Traces stay right whatever the process does with its stacks and its modules.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csetjmp>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>

#include "tests/support/fiber.h"
#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/support/signals.h"
#include "tests/support/single_step.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"

// glibc's own: AddressSanitizer wraps vfork in assembly that has no CFI.
extern "C" [[gnu::returns_twice]] pid_t __vfork();

namespace unspool::test {
namespace {

using ::testing::AnyOf;

constexpr size_t kSignalStackSize = size_t{256} * 1024;

void ExpectRightTrace(int signal_frames = 0) {
  // The second walk may use what the first has learnt.
  for (int walk = 0; walk < 2; ++walk) {
    Comparison seen;
    seen.Capture();
    EXPECT_TRUE(seen.Agrees()) << seen;
    const Frames frames = seen.actual.frames();
    EXPECT_EQ(std::count_if(frames.begin(), frames.end(),
                            [](const unspool_frame& frame) {
                              return frame.method ==
                                     UNSPOOL_METHOD_SIGNAL_FRAME;
                            }),
              signal_frames);
  }
}

void ExpectRightContextTrace(const ucontext_t& context) {
  FullTrace truth;
  truth.result =
      LibgccCaptureContext(&context, truth.buffer.data(), kMaxFrames, 0, 0);
  EXPECT_TRUE(truth.complete());
  EXPECT_EQ(TraceOfContext(&context), truth);
}

// libgcc finds a context by its pc, so that suits only the innermost one.
void ExpectRightInNestedHandlers() {
  RunInHandler([](ucontext_t& outer) {
    ExpectRightTrace(1);
    ExpectRightContextTrace(outer);
    const FullTrace outer_trace = TraceOfContext(&outer);
    RunInHandler(
        [&](ucontext_t& inner) {
          ExpectRightTrace(2);
          ExpectRightContextTrace(inner);
          EXPECT_EQ(TraceOfContext(&outer), outer_trace);
        },
        SIGUSR2);
  });
}

void ExpectRightOnAlternateStack(std::span<std::byte> memory) {
  const ScopedAlternateStack stack(memory);
  RunInHandler([&](ucontext_t& context) {
    EXPECT_LT(AddressOf(&context) - AddressOf(memory.data()), memory.size());
  });
  ExpectRightInNestedHandlers();
}

void OnBothKindsOfThread(const std::function<void()>& body) {
  body();
  std::thread(body).join();
}

TEST_BOTH_WAYS(Signals, Nested) {
  OnBothKindsOfThread(ExpectRightInNestedHandlers);
}

TEST_BOTH_WAYS(Signals, OnAnAlternateStack) {
  const GuardedMemory memory(kSignalStackSize);
  OnBothKindsOfThread([&] { ExpectRightOnAlternateStack(memory.bytes()); });
}

// Here the handler's frames lie further out than those it interrupted.
TEST_BOTH_WAYS(Signals, OnAnAlternateStackCarvedFromTheThreads) {
  OnBothKindsOfThread([] {
    std::array<std::byte, kSignalStackSize> memory;
    ExpectRightOnAlternateStack(memory);
  });
}

TEST_BOTH_WAYS(Signals, OnAnAlternateStackAboveTheThreads) {
  std::array<std::byte, kSignalStackSize> memory;
  std::thread([&] { ExpectRightOnAlternateStack(memory); }).join();
}

void Overflow(void* relay) {
  reinterpret_cast<Relay*>(relay)(Overflow, relay);
  ADD_FAILURE() << "endless recursion returned";
}

// The interrupted sp lies in the guard, or just above it.
TEST_BOTH_WAYS(Signals, AfterAStackOverflow) {
  const rlimit limit = {1 << 20, 1 << 20};
  ASSERT_EQ(setrlimit(RLIMIT_STACK, &limit), 0);
  const Library library(FixturePath("twin_512_sha1.so"));
  PrepareIfAsked();
  const GuardedMemory memory(kSignalStackSize);
  OnBothKindsOfThread([&] {
    sigjmp_buf recovery;
    const ScopedAlternateStack stack(memory.bytes());
    const ScopedHandler handler(SIGSEGV, [&](ucontext_t& context) {
      FullTrace truth;
      truth.result =
          LibgccCaptureContext(&context, truth.buffer.data(), kMaxFrames, 0, 0);
      EXPECT_EQ(truth.result.end, UNSPOOL_END_BUFFER_FULL);
      EXPECT_EQ(TraceOfContext(&context), truth);
      EXPECT_EQ(unspool_capture(nullptr, 0, INT_MAX, 0).end, UNSPOOL_END_ROOT);
      siglongjmp(recovery, 1);
    });
    if (sigsetjmp(recovery, 1) == 0) Overflow(library.Get<void>("Plain"));
    ExpectRightTrace();
  });
}

TEST_BOTH_WAYS(Fork, ChildOfEitherKindOfThread) {
  OnBothKindsOfThread([] {
    ExpectRightTrace();
    const pid_t child = StartChild([] {
      ExpectRightTrace();
      ExpectRightInNestedHandlers();
      EXPECT_EQ(unspool_prepare(), 0);
      ExpectRightTrace();
      // The parent has no such stack, so reading the wrong process would show.
      const GuardedMemory memory(kSignalStackSize);
      ExpectRightOnAlternateStack(memory.bytes());
      return testing::Test::HasFailure() ? 1 : 0;
    });
    EXPECT_EQ(WaitFor(child), ExitedWith(0));
  });
}

// The parent takes the signal inside vfork, where the return address is in a
// register because the child has overwritten its slot.
TEST_BOTH_WAYS(Fork, BothSidesOfVfork) {
  static Comparison in_child;
  bool handled = false;
  const ScopedHandler handler(SIGUSR1, [&](ucontext_t& context) {
    EXPECT_THAT(DescribeAddress(TraceOfContext(&context).buffer[0].pc),
                testing::HasSubstr("vfork"));
    ExpectRightContextTrace(context);
    ExpectRightTrace(1);
    handled = true;
  });
  const pid_t child = __vfork();
  if (child == 0) {
    in_child.Capture();
    _exit(kill(getppid(), SIGUSR1));
  }
  EXPECT_EQ(WaitFor(child), ExitedWith(0));
  EXPECT_TRUE(handled);
  EXPECT_TRUE(in_child.Agrees()) << in_child;
  ExpectRightTrace();
}

// libgcc finds a fiber's frames, but does not know that the last is the root.
FullTrace ExpectRightOnFiber() {
  Comparison seen;
  seen.Capture();
  seen.libgcc.result.end = UNSPOOL_END_ROOT;
  EXPECT_TRUE(seen.Agrees()) << seen;
  EXPECT_TRUE(IsIn(seen.libgcc.frames().back().pc, "libc.so")) << seen;
  return seen.libgcc;
}

TEST_BOTH_WAYS(Fibers, RunningAndParked) {
  const Library library(FixturePath("gcc_O2_nofp.so"));
  PrepareIfAsked();
  OnBothKindsOfThread([&] {
    const GuardedMemory stack;
    FullTrace callers;
    Fiber fiber(stack.bytes(), [&](Fiber& self) {
      CallThrough(library.Get<Relay>("Recursive"), [&] {
        ExpectRightOnFiber();
        RunInHandler([](ucontext_t& /*context*/) { ExpectRightOnFiber(); });
        callers.result = LibgccCapture(callers.buffer.data(), kMaxFrames, 1, 0);
        self.Park();
      });
    });
    fiber.Resume();
    ExpectRightTrace();
    const FullTrace parked = TraceOfRegisters(fiber.registers());
    ASSERT_TRUE(parked.complete()) << parked;
    EXPECT_EQ(parked.buffer[0].pc, fiber.registers().pc);
    EXPECT_EQ(parked.buffer[0].is_return_address, 1U);
    EXPECT_GT(callers.result.count, 5);
    EXPECT_TRUE(EndsWith(parked.frames(), callers.frames())) << parked;
    EXPECT_TRUE(EndsWith(TraceOfContext(&fiber.context()).frames(),
                         parked.frames().subspan(1)));
    fiber.Resume();
  });
}

void ExpectRightThrough(Relay* relay) {
  CallThrough(relay, [] {
    ExpectRightTrace();
    RunInHandler(ExpectRightContextTrace);
  });
}

TEST_BOTH_WAYS(Modules, DlopenNeedsNoCall) {
  ExpectRightTrace();
  const Library library(FixturePath("clang_O2_nofp.so"));
  for (const char* shape : kFrameShapes) {
    ExpectRightThrough(library.Get<Relay>(shape));
  }
}

// Loads the two files in turn under one name, so that only their contents tell
// them apart. Tables, if any, are built for the first and go stale.
void ExpectRightAfterReplacement(const std::string& build_id) {
  const std::array twins = {ElfBytes(FixturePath("twin_256_" + build_id)),
                            ElfBytes(FixturePath("twin_512_" + build_id))};
  std::array<uintptr_t, 2> return_addresses = {};
  int reuses = 0;
  for (int round = 0; round < 12; ++round) {
    const Library library(twins[round % 2].WriteTemporary("twin.so"));
    if (round % 3 == 0) PrepareIfAsked();
    Relay* relay = library.Get<Relay>("Plain");
    ExpectRightThrough(relay);
    relay(
        [](void* slot) {
          *static_cast<uintptr_t*>(slot) =
              AddressOf(__builtin_return_address(0));
        },
        &return_addresses[round % 2]);
    if (return_addresses[0] == return_addresses[1]) ++reuses;
  }
  // New tables may take the place that a library has left, but not often.
  EXPECT_GE(reuses, 9) << "the twins were not loaded at the same address";
}

TEST_BOTH_WAYS(Modules, ReplacedAtTheSameAddress) {
  ExpectRightAfterReplacement("sha1.so");
}

TEST_BOTH_WAYS(Modules, ReplacedAtTheSameAddressWithoutBuildIds) {
  ExpectRightAfterReplacement("none.so");
}

size_t AnonymousKibibytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (size_t size = 0; word == "RssAnon:" && status >> size) return size;
  }
  throw std::runtime_error("/proc/self/status has no RssAnon");
}

// Loads SQLite, builds its table, walks by it, and unloads SQLite for good.
void UseSqliteOnce() {
  unspool_module module = {};
  module.size = sizeof module;
  {
    const Library sqlite("libsqlite3.so.0");
    ASSERT_EQ(unspool_prepare(), 0);
    void* const entry = sqlite.Get<void>("sqlite3_exec");
    const unspool_frame frame = {AddressOf(entry), 0, 0, 0};
    ASSERT_EQ(unspool_identify(&frame, &module), 0);
    unspool_registers registers = {};
    registers.pc = AddressOf(entry);
    const std::array<uintptr_t, 2> stack = {AddressOf(UseSqliteOnce) + 1};
    registers.sp = AddressOf(stack.data());
    std::array<unspool_frame, 2> frames = {};
    unspool_capture_registers(&registers, frames.data(), frames.size(), 0, 0);
    ASSERT_EQ(frames[1].method, UNSPOOL_METHOD_TABLE);
  }
  // With its place taken, the next copy lands elsewhere and is a new module.
  void* const start = reinterpret_cast<void*>(module.start);
  ASSERT_EQ(mmap(start, module.end - module.start, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
            start);
}

TEST_ISOLATED(Modules, RetiredTablesAreFreed) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer holds on to freed memory";
#endif
  constexpr int kRounds = 100;
  for (int round = 0; round < 5; ++round) UseSqliteOnce();
  const size_t before = AnonymousKibibytes();
  for (int round = 0; round < kRounds; ++round) UseSqliteOnce();
  const size_t after = AnonymousKibibytes();
  std::cout << before << " KiB before " << kRounds << " rounds, " << after
            << " KiB after\n";
  // Each new address may touch one more page of the library's fixed arrays.
  // SQLite's table is many times larger.
  EXPECT_LT(after, before + 8 * kRounds);
}

// libgcc cannot read these files, so the shadow stack is the judge.
void ExpectUnwoundByItsCfi(const std::string& path) {
  const Library library(path);
  PrepareIfAsked();
  for (const char* shape : kFrameShapes) {
    SCOPED_TRACE(shape);
    Relay* relay = library.Get<Relay>(shape);
    FullTrace trace;
    CallThrough(relay, [&] {
      trace.result = unspool_capture(trace.buffer.data(), kMaxFrames, 0, 0);
    });
    EXPECT_TRUE(trace.complete()) << trace;
    for (const unspool_frame& frame : trace.frames().subspan(1)) {
      EXPECT_THAT(frame.method,
                  AnyOf(UNSPOOL_METHOD_FRAME_POINTER, UNSPOOL_METHOD_TABLE,
                        UNSPOOL_METHOD_CFI));
    }
    const StepReport report = SingleStep([&] { CallThrough(relay, [] {}); });
    EXPECT_EQ(report.exact(), report.steps()) << report;
  }
}

bool HasSection(const std::string& path, const char* name) {
  return !ElfBytes(path).Section(name).empty();
}

TEST_BOTH_WAYS(Modules, WithoutEhFrameHdr) {
  const std::string path = FixturePath("no_eh_frame_hdr.so");
  ASSERT_FALSE(HasSection(path, ".eh_frame_hdr"));
  ExpectUnwoundByItsCfi(path);
}

// A linker writes such a header when it cannot parse some input's .eh_frame.
TEST_BOTH_WAYS(Modules, WithoutASearchTable) {
  ElfBytes file(FixturePath("gcc_O2_nofp.so"));
  const std::span<char> header = file.Section(".eh_frame_hdr");
  ASSERT_GT(header.size(), 8U);
  constexpr char kEncodingOmitted = '\xff';
  header[2] = header[3] = kEncodingOmitted;
  std::fill(header.begin() + 8, header.end(), 0);
  ExpectUnwoundByItsCfi(file.WriteTemporary("no_search_table.so"));
}

TEST_BOTH_WAYS(Modules, WithDebugFrameOnly) {
  const std::string path = FixturePath("debug_frame_only.so");
  ASSERT_FALSE(HasSection(path, ".eh_frame"));
  ExpectUnwoundByItsCfi(path);
}

TEST_BOTH_WAYS(Modules, WithDebugFrameBesideEhFrame) {
  const std::string path = FixturePath("debug_frame_mostly.so");
  ASSERT_TRUE(HasSection(path, ".eh_frame_hdr"));
  ExpectUnwoundByItsCfi(path);
}

}  // namespace
}  // namespace unspool::test
