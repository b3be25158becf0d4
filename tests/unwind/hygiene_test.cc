// What a capture may not do to its host, measured for every call in every kind
// of place, each time in a process that has not used the library before.
#include <dlfcn.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <iostream>
#include <mutex>
#include <optional>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/support/check.h"
#include "tests/support/fiber.h"
#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/support/machine.h"
#include "tests/support/signals.h"
#include "tests/support/system_calls.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"
#include "tests/unwind/interposers.h"

namespace unspool::test {
namespace {

using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

constexpr size_t kStackBudget = 4096;

// Static, so that they do not count as stack.
FullTrace trace;
PcTrace bare;
unspool_registers registers;
unspool_cursor cursor;
unspool_location location;
std::array<char, 4096> path;

enum class Start : uint8_t { kHere, kContext, kElsewhere };

struct Call {
  const char* name;
  Start start;
  // Returns whether the call did its whole job.
  bool (*run)(const ucontext_t& context);
  size_t stack_budget = kStackBudget;
};

bool CaptureRegisters() {
  trace.result = unspool_capture_registers(&registers, trace.buffer.data(),
                                           kMaxFrames, 0, 0);
  return trace.complete();
}

[[gnu::always_inline]] inline bool StepToRoot() {
  while (unspool_cursor_step(&cursor) != 0) {
  }
  return cursor.end == UNSPOOL_END_ROOT;
}

constexpr std::array<Call, 11> kCalls = {{
    {"a cursor that is asked for a register", Start::kElsewhere,
     [](const ucontext_t&) {
       constexpr unsigned kRbx = 3;
       static uintptr_t value;
       unspool_cursor_init_registers(&cursor, &registers, 0);
       while (unspool_cursor_step(&cursor) != 0)
         unspool_cursor_register(&cursor, kRbx, &value);
       return cursor.end == UNSPOOL_END_ROOT;
     }},
    {"a cursor from here", Start::kHere,
     [](const ucontext_t&) {
       unspool_cursor_init(&cursor, 0);
       return StepToRoot();
     }},
    {"a cursor from a context", Start::kContext,
     [](const ucontext_t& context) {
       unspool_cursor_init_context(&cursor, &context, 0);
       return StepToRoot();
     }},
    {"unspool_backtrace", Start::kHere,
     [](const ucontext_t&) {
       return unspool_backtrace(bare.pcs.data(), kMaxFrames) > 5;
     }},
    {"unspool_capture", Start::kHere,
     [](const ucontext_t&) {
       return unspool_capture(trace.buffer.data(), kMaxFrames, 0, 0).end ==
              UNSPOOL_END_ROOT;
     }},
    {"unspool_backtrace_context", Start::kContext,
     [](const ucontext_t& context) {
       bare.count =
           unspool_backtrace_context(&context, bare.pcs.data(), kMaxFrames);
       // How many frames a fiber has depends on inlining, so ask for the root.
       trace.result = unspool_capture_context(&context, trace.buffer.data(),
                                              kMaxFrames, 0, 0);
       return trace.complete() && bare.count == trace.result.count;
     }},
    {"unspool_capture_context", Start::kContext,
     [](const ucontext_t& context) {
       return unspool_capture_context(&context, trace.buffer.data(), kMaxFrames,
                                      0, 0)
                  .end == UNSPOOL_END_ROOT;
     }},
    {"unspool_capture_registers", Start::kElsewhere,
     [](const ucontext_t&) { return CaptureRegisters(); }},
    {"a capture of an unreadable stack", Start::kElsewhere,
     [](const ucontext_t&) {
       registers.sp = registers.fp = 4096;
       return !CaptureRegisters();
     }},
    {"a capture outside all code", Start::kElsewhere,
     [](const ucontext_t&) {
       registers.pc = 4096;
       CaptureRegisters();
       return trace.result.count > 0;
     }},
    {"unspool_locate", Start::kElsewhere,
     [](const ucontext_t&) {
       location.size = sizeof location;
       return unspool_locate(registers.pc, &location, path.data(),
                             path.size()) == 0;
     }},
}};

enum class Stack : uint8_t { kPlain, kHandler, kAlternate, kFiber };

struct Place {
  bool new_thread;
  Stack stack;
  // A fixture that is loaded and has a frame on the stack, or null.
  const char* library = nullptr;
  const char* function = "Plain";
  // Whether a walk can get past that frame.
  bool sound = true;
};

struct Cost {
  size_t stack_bytes;
  CallCounts calls;
  bool kept_errno;
  bool succeeded;
};

// The first call is cold, and the second is warm.
using Costs = std::array<Cost, 2>;

[[gnu::noinline]] Cost Measure(const Call& call, const ucontext_t& context) {
  constexpr size_t kPaintedWords = 4096;
  constexpr uintptr_t kPaint = 0xa5c3a5c3a5c3a5c3;
  registers = RegistersOf(context);
  const CallCounts before = CountedCalls();
  // An alloca lies at the very end of the frame. Nothing below it is in use,
  // as long as no function is called.
  auto* const top = static_cast<volatile uintptr_t*>(alloca(1)) - 2;
  OpenWindow();
  errno = EDOM;
  volatile uintptr_t* word = top;
  while (word != top - kPaintedWords) *--word = kPaint;
  const bool succeeded = call.run(context);
  while (word != top && *word == kPaint) ++word;
  const bool kept_errno = errno == EDOM;
  CloseWindow();
  const CallCounts after = CountedCalls();
  return {(top - word) * sizeof(uintptr_t),
          {after.allocator - before.allocator, after.locks - before.locks},
          kept_errno,
          succeeded};
}

void RunAt(const Place& place, bool prepared, const SignalCallback& body) {
  std::optional<Library> library;
  if (place.library != nullptr) library.emplace(FixturePath(place.library));
  if (prepared) CheckCall(unspool_prepare() == 0, "unspool_prepare");
  StartBeingWatched();
  const auto innermost = [&] {
    if (place.stack == Stack::kHandler || place.stack == Stack::kAlternate) {
      RunInHandler(body);
    } else {
      ucontext_t context;
      getcontext(&context);
      body(context);
    }
  };
  const auto through_library = [&] {
    library ? CallThrough(library->Get<Relay>(place.function), innermost)
            : innermost();
  };
  const auto on_stack = [&] {
    const GuardedMemory memory;
    std::optional<ScopedAlternateStack> alternate;
    if (place.stack == Stack::kAlternate) alternate.emplace(memory.bytes());
    if (place.stack != Stack::kFiber) return through_library();
    Fiber(memory.bytes(), [&](Fiber&) { through_library(); }).Resume();
  };
  place.new_thread ? std::thread(on_stack).join() : on_stack();
}

struct Observation {
  Costs costs;
  SystemCalls cold;
  SystemCalls warm;
};

Observation Observe(const Call& call, const Place& place, bool prepared) {
  static void* const shared =
      mmap(nullptr, sizeof(Costs), PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CheckCall(shared != MAP_FAILED, "mmap");
  Costs& costs = *static_cast<Costs*>(shared) = {};
  const WatchedRun run = WatchSystemCalls([&] {
    RunAt(place, prepared, [&](ucontext_t& context) {
      for (Cost& cost : costs) cost = Measure(call, context);
    });
    return 0;
  });
  EXPECT_EQ(run.outcome, ExitedWith(0));
  return {costs, run.windows.at(0), run.windows.at(1)};
}

TEST(Instruments, NoticeEveryOffence) {
  const Call offender = {"", Start::kHere, [](const ucontext_t&) {
                           std::array<volatile char, kStackBudget> large;
                           large[0] = 1;
                           std::mutex mutex;
                           const std::lock_guard lock(mutex);
                           // libc allocates on this one's behalf.
                           void* volatile copy = realpath("/", nullptr);
                           free(copy);
                           return close(-1) == 0;
                         }};
  const Observation seen = Observe(offender, {true, Stack::kAlternate}, false);
  EXPECT_GT(seen.costs[1].stack_bytes, kStackBudget);
  EXPECT_GE(seen.costs[1].calls.allocator, 2);
  EXPECT_EQ(seen.costs[1].calls.locks, 1);
  EXPECT_FALSE(seen.costs[1].kept_errno);
  EXPECT_THAT(seen.warm, Contains(SYS_close));
}

bool MustMakeNoSystemCallWhenWarm(const Call& call, const Place& place) {
  if (place.stack == Stack::kFiber || !place.sound) return false;
  // Only a walk that starts in the handler has to read the alternate stack.
  if (call.start == Start::kHere) return place.stack != Stack::kAlternate;
  const bool built_by_kernel = place.stack != Stack::kPlain;
  return call.start == Start::kContext &&
         (built_by_kernel || place.library == nullptr);
}

void ExpectClean(const Call& call, const Place& place, bool prepared,
                 const Observation& seen) {
  for (const Cost& cost : seen.costs) {
    EXPECT_TRUE(cost.succeeded || !place.sound);
    EXPECT_LT(cost.stack_bytes, call.stack_budget);
    EXPECT_EQ(cost.calls.allocator, 0);
    EXPECT_EQ(cost.calls.locks, 0);
    EXPECT_TRUE(cost.kept_errno);
  }
  const auto harmless = Each(
      Not(AnyOf(SYS_mremap, SYS_munmap, SYS_brk, SYS_futex, SYS_sched_yield)));
  EXPECT_THAT(seen.cold, harmless);
  EXPECT_THAT(seen.warm, harmless);
  // The first capture maps the caches, unless unspool_prepare has.
  EXPECT_THAT(seen.warm, Not(Contains(SYS_mmap)));
  if (prepared) {
    EXPECT_THAT(seen.cold, Not(Contains(SYS_mmap)));
  }
  if (MustMakeNoSystemCallWhenWarm(call, place)) {
    EXPECT_THAT(seen.warm, IsEmpty());
  }
}

void ExpectEveryCallClean(const std::vector<Place>& places) {
  std::array<std::pair<size_t, std::string>, 2> most_stack = {};
  for (const Place& place : places) {
    for (const Call& call : kCalls) {
      for (const bool prepared : {false, true}) {
        std::ostringstream name;
        name << call.name << (prepared ? " with" : " without")
             << " tables, on the " << (place.new_thread ? "new" : "main")
             << " thread, Stack " << static_cast<int>(place.stack)
             << ", through "
             << (place.library != nullptr ? place.library : "no library") << ' '
             << place.function;
        SCOPED_TRACE(name.str());
        const Observation seen = Observe(call, place, prepared);
        ExpectClean(call, place, prepared, seen);
        for (size_t i = 0; i < most_stack.size(); ++i) {
          most_stack[i] =
              std::max(most_stack[i], {seen.costs[i].stack_bytes, name.str()});
        }
      }
    }
  }
  const auto& [cold, warm] = most_stack;
  std::cout << "most stack, cold: " << cold.first << " bytes in " << cold.second
            << "\nmost stack, warm: " << warm.first << " bytes in "
            << warm.second << '\n';
}

TEST(Hygiene, OnEveryKindOfStack) {
  std::vector<Place> places;
  for (const bool new_thread : {false, true}) {
    for (const Stack stack :
         {Stack::kPlain, Stack::kHandler, Stack::kAlternate, Stack::kFiber}) {
      places.push_back({new_thread, stack});
      places.push_back({new_thread, stack, "gcc_O2_nofp.so"});
    }
  }
  ExpectEveryCallClean(places);
}

TEST(Hygiene, OfStackIds) {
  const Call call = {
      "", Start::kHere,
      [](const ucontext_t&) { return unspool_current_stack() != 0; },
      2 * kStackBudget};
  for (const Place& place :
       {Place{false, Stack::kPlain},
        Place{true, Stack::kHandler, "gcc_O2_nofp.so"},
        Place{true, Stack::kFiber, "no_cfi_gcc.so", "OverAlignedAlloca"}})
    ExpectClean(call, place, false, Observe(call, place, false));
}

TEST(Hygiene, ThroughEveryKindOfModule) {
  ExpectEveryCallClean({
      {true, Stack::kHandler, "gcc_O2_nofp.so", "OverAlignedAlloca"},
      {true, Stack::kHandler, "twin_256_none.so"},
      {true, Stack::kHandler, "no_eh_frame_hdr.so"},
      {true, Stack::kHandler, "debug_frame_only.so"},
      {true, Stack::kFiber, "debug_frame_only.so", "OverAlignedAlloca"},
      {true, Stack::kHandler, "no_cfi_gcc.so", "SavesRegisters"},
      {true, Stack::kFiber, "no_cfi_gcc.so", "OverAlignedAlloca"},
      {true, Stack::kHandler, "bad_cfi.so", "LoopsForever", false},
  });
}

// glibc takes these locks without going through an entry point. A capture that
// needed one would wait here until the watchdog fires.
TEST_BOTH_WAYS(Hygiene, WhileTheLoaderIsLocked) {
  const Library library(FixturePath("gcc_O2_nofp.so"));
  Relay* relay = library.Get<Relay>("Plain");
  std::string fifo = testing::TempDir() + "fifo" + std::to_string(getpid());
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  std::thread holder([&] {
    dl_iterate_phdr(
        [](dl_phdr_info* /*module*/, size_t /*size*/, void* name) {
          EXPECT_EQ(dlopen(static_cast<char*>(name), RTLD_NOW), nullptr);
          return 1;
        },
        fifo.data());
  });
  // This returns once dlopen has opened the FIFO, to wait for its first bytes.
  const int writer = open(fifo.c_str(), O_WRONLY);
  ArmWatchdog(20);
  CallThrough(relay, [] {
    RunInHandler([](ucontext_t& context) {
      for (const Call& call : kCalls) {
        EXPECT_TRUE(Measure(call, context).succeeded) << call.name;
      }
    });
  });
  close(writer);
  holder.join();
  unlink(fifo.c_str());
}

// The lines that a tool prints about libunspool.so and that contain `marker`.
std::vector<std::string> Inspect(std::vector<std::string> command,
                                 const std::string& marker = "") {
  Dl_info info = {};
  dladdr(reinterpret_cast<void*>(unspool_prepare), &info);
  command.emplace_back(info.dli_fname);
  std::istringstream output(OutputOf(command));
  std::vector<std::string> lines;
  for (std::string line; std::getline(output, line);) {
    if (line.find(marker) != std::string::npos) lines.push_back(line);
  }
  return lines;
}

TEST(SharedLibrary, ExportsOnlyItsApi) {
  const auto symbols = Inspect({"nm", "-D", "--defined-only", "-fposix"});
  EXPECT_THAT(symbols, Contains(StartsWith("unspool_backtrace ")));
  EXPECT_THAT(symbols, Each(StartsWith("unspool_")));
}

TEST(SharedLibrary, NeedsOnlyGlibcAndZydis) {
  const auto needed = Inspect({"readelf", "--dynamic"}, "(NEEDED)");
  EXPECT_THAT(needed, Contains(HasSubstr("[libc.so")));
  EXPECT_THAT(needed, Each(AnyOf(HasSubstr("[libc.so"), HasSubstr("[ld-linux"),
                                 HasSubstr("[libpthread.so"),
                                 HasSubstr("[libZydis.so"))));
}

// It counts against RLIMIT_AS and mlockall in every process that loads us.
TEST(SharedLibrary, HasLittleZeroedData) {
  const auto lines = Inspect({"size", "--format=sysv"}, ".bss ");
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_LT(std::stoul(lines[0].substr(sizeof ".bss")), 160U << 10);
}

TEST(SharedLibrary, BindsNowAndHasASoname) {
  EXPECT_THAT(Inspect({"readelf", "--dynamic"}, "(FLAGS"),
              Contains(HasSubstr("NOW")));
  EXPECT_THAT(Inspect({"readelf", "--dynamic"}, "(SONAME)"),
              Contains(HasSubstr("[libunspool.so.0]")));
}

}  // namespace
}  // namespace unspool::test
