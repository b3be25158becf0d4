// Compares the trace with the truth at every instruction of real code.
#include "tests/support/single_step.h"

#include <gtest/gtest.h>
#include <sqlite3.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <iostream>
#include <list>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/fiber.h"
#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

using Workload = std::function<void()>;

constexpr std::array kBuilds = {
    "gcc_O0_fp.so",   "gcc_O0_nofp.so",   "gcc_O2_fp.so",   "gcc_O2_nofp.so",
    "clang_O0_fp.so", "clang_O0_nofp.so", "clang_O2_fp.so", "clang_O2_nofp.so"};

#ifdef _LIBCPP_VERSION
constexpr char kCxxLibrary[] = "libc++.so";
// Its wrappers have landing pads, so one throw makes five jumps.
constexpr int kMaxStepsInJumps = 400;
#else
constexpr char kCxxLibrary[] = "libstdc++.so";
constexpr int kMaxStepsInJumps = 200;
#endif

// Guards against a workload that was optimised away or went elsewhere.
bool RanIn(const StepReport& report, const std::string& module) {
  return std::any_of(report.pcs.begin(), report.pcs.end(),
                     [&](uintptr_t pc) { return IsIn(pc, module); });
}

void ExpectExact(const std::string& module, const Workload& workload,
                 const StepOptions& options = {}) {
  const StepReport report = SingleStep(workload, options);
  std::cout << module << ": " << report << '\n';
  EXPECT_TRUE(RanIn(report, module));
  EXPECT_EQ(report.with_cfi.exact, report.with_cfi.steps());
  EXPECT_EQ(report.without_cfi.wrong, 0);
  EXPECT_GT(report.with_cfi.steps(), 10 * report.without_cfi.steps());
}

void DoNothing(void* /*argument*/) {}

// libgcc's trace after `kDamage`, to show that the harness notices.
template <void (*kDamage)(unspool_frame*, unspool_result&)>
StepReport StepWithDamage() {
  const Library library(FixturePath("gcc_O2_nofp.so"));
  Relay* relay = library.Get<Relay>("Recursive");
  StepOptions options;
  options.capture = [](const void* context, unspool_frame* frames, int max,
                       int skip, unsigned flags) {
    auto result = LibgccCaptureContext(context, frames, max, skip, flags);
    kDamage(frames, result);
    return result;
  };
  return SingleStep([&] { relay(DoNothing, nullptr); }, options);
}

void Keep(unspool_frame* /*frames*/, unspool_result& /*result*/) {}
void MovePc(unspool_frame* frames, unspool_result& /*result*/) {
  ++frames[1].pc;
}
void MoveLastSp(unspool_frame* frames, unspool_result& result) {
  ++frames[result.count - 1].sp;
}
void ClaimRootEarly(unspool_frame* /*frames*/, unspool_result& result) {
  --result.count;
}
void GiveUp(unspool_frame* /*frames*/, unspool_result& result) {
  result = {2, UNSPOOL_END_NO_RULE, 0};
}

TEST_ISOLATED(Harness, TellsExactFromShortAndWrong) {
  const StepReport right = StepWithDamage<Keep>();
  const int64_t steps = right.steps();
  ASSERT_GT(steps, 50);
  EXPECT_EQ(right.with_cfi.exact, steps) << right;
  EXPECT_EQ(StepWithDamage<GiveUp>().with_cfi.cut_short, steps);
  EXPECT_EQ(StepWithDamage<MovePc>().with_cfi.wrong, steps);
  EXPECT_EQ(StepWithDamage<MoveLastSp>().with_cfi.wrong, steps);
  EXPECT_EQ(StepWithDamage<ClaimRootEarly>().with_cfi.wrong, steps);
}

void UseLibc() {
  std::array<char, 256> text = {};
  EXPECT_GT(std::snprintf(text.data(), text.size(), "%d %20s %.20g %a %Lf %p",
                          -42, "unwind", M_PI, 1e300, 2.5L, text.data()),
            0);
  EXPECT_EQ(std::strtod(text.data(), nullptr), -42);
  EXPECT_NE(std::strstr(text.data(), "wind"), nullptr);
  EXPECT_EQ(std::strspn(text.data(), "-0123456789"), 3U);

  std::array<void*, 24> blocks = {};
  for (size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = std::malloc(size_t{24} << (i * 7 % 15));
  }
  std::qsort(blocks.data(), blocks.size(), sizeof(void*),
             [](const void* a, const void* b) {
               return std::memcmp(a, b, sizeof(void*));
             });
  for (void* block : blocks) std::free(block);

  const std::time_t time = 1'000'000'000;
  std::tm date = {};
  EXPECT_GT(
      std::strftime(text.data(), text.size(), "%c", gmtime_r(&time, &date)),
      0U);
}

TEST_BOTH_WAYS(SingleStep, Libc) { ExpectExact("libc.so", UseLibc); }

// Starts in the handler, and so has to cross the signal frame by itself.
unspool_result CaptureAcrossSignalFrame(const void* /*context*/,
                                        unspool_frame* frames, int max,
                                        int /*skip*/, unsigned options) {
  unspool_result result = unspool_capture(frames, max, 0, options);
  unspool_frame* const end = frames + result.count;
  unspool_frame* const interrupted =
      std::find_if(frames, end, [](const unspool_frame& frame) {
        return frame.method == UNSPOOL_METHOD_SIGNAL_FRAME;
      });
  result.count = static_cast<int>(end - interrupted);
  std::memmove(frames, interrupted, result.count * sizeof *frames);
  return result;
}

TEST_BOTH_WAYS(SingleStep, LibcFromInsideTheHandlerOnAnotherThread) {
  std::thread([] {
    ExpectExact("libc.so", UseLibc, {.capture = CaptureAcrossSignalFrame});
  }).join();
}

TEST_BOTH_WAYS(SingleStep, CxxLibrary) {
  ExpectExact(kCxxLibrary, [] {
    std::stringstream stream;
    stream << 1234567 << ' ' << 0.1 << " words to sort in a map";
    int integer = 0;
    double real = 0;
    stream >> integer >> real;
    std::map<std::string, int> words;
    for (std::string word; stream >> word;) ++words[word];
    EXPECT_EQ(words.size(), 6U);
    EXPECT_NE(dynamic_cast<std::ostream*>(static_cast<std::istream*>(&stream)),
              nullptr);
  });
}

TEST_BOTH_WAYS(SingleStep, Libm) {
  ExpectExact("libm.so", [] {
    for (const double x : {0.3, 7.5, 1e22}) {
      const volatile double sum =
          std::sin(x) + std::tan(x) + std::pow(x, 1.7) + std::log1p(x) +
          std::erf(x) + std::tgamma(std::fmod(x, 9)) + jn(3, x) + std::cbrt(x) +
          static_cast<double>(powl(x, 0.3L) + cosl(x));
      EXPECT_FALSE(std::isnan(sum));
    }
  });
}

TEST_BOTH_WAYS(SingleStep, Sqlite) {
  sqlite3* database = nullptr;
  ASSERT_EQ(sqlite3_open(":memory:", &database), SQLITE_OK);
  const auto execute = [&](const char* sql) {
    EXPECT_EQ(sqlite3_exec(database, sql, nullptr, nullptr, nullptr),
              SQLITE_OK);
  };
  execute("CREATE TABLE t(a INTEGER PRIMARY KEY, b); CREATE INDEX i ON t(b)");
  ExpectExact("libsqlite3.so", [&] {
    execute(
        "INSERT INTO t(b) VALUES ('one'), (2.5), (x'03');"
        "SELECT upper(b), sum(a) FROM t WHERE a > 1 GROUP BY 1 ORDER BY 2");
  });
  sqlite3_close(database);
}

TEST_BOTH_WAYS(SingleStep, Zlib) {
  std::vector<Bytef> text(300);
  for (size_t i = 0; i < text.size(); ++i) text[i] = 'a' + i * i % 7;
  std::vector<Bytef> packed(text.size());
  std::vector<Bytef> unpacked(text.size());
  z_stream stream = {};
  // Clearing the tables would be most of the steps, all at one instruction.
  ASSERT_EQ(deflateInit2(&stream, 6, Z_DEFLATED, 9, 3, Z_DEFAULT_STRATEGY),
            Z_OK);
  stream.next_in = text.data();
  stream.avail_in = text.size();
  stream.next_out = packed.data();
  stream.avail_out = packed.size();
  ExpectExact("libz.so", [&] {
    EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
    uLongf size = unpacked.size();
    EXPECT_EQ(
        uncompress(unpacked.data(), &size, packed.data(), stream.total_out),
        Z_OK);
  });
  deflateEnd(&stream);
  EXPECT_EQ(unpacked, text);
}

TEST_BOTH_WAYS(SingleStep, LazyBinding) {
  const Library library(FixturePath("lazy.so"));
  PrepareIfAsked();
  auto* parse = library.Get<long(const char*)>("ParseLazily");
  ExpectExact("ld-linux", [&] { EXPECT_EQ(parse("41"), 42); });
}

TEST_BOTH_WAYS(SingleStep, Vdso) {
  if (getauxval(AT_SYSINFO_EHDR) == 0) GTEST_SKIP() << "there is no vDSO";
  const auto read_clocks = [] {
    timespec now = {};
    EXPECT_EQ(clock_gettime(CLOCK_MONOTONIC_COARSE, &now), 0);
    EXPECT_EQ(clock_getres(CLOCK_MONOTONIC, &now), 0);
    // The vDSO passes this clock on to the kernel.
    EXPECT_EQ(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now), 0);
    EXPECT_GT(std::time(nullptr), 0);
    EXPECT_EQ(clock_gettime(CLOCK_MONOTONIC, &now), 0);
    timeval time = {};
    EXPECT_EQ(gettimeofday(&time, nullptr), 0);
  };
  // A precise clock starts over after every timer tick, so on a slow machine it
  // might never finish.
  ExpectExact("linux-vdso", read_clocks, {.max_steps = 10'000});
}

// Every step is a capture in the middle of a capture, first cold, then warm.
TEST_BOTH_WAYS(SingleStep, ACaptureItself) {
  FullTrace root;
  root.result = LibgccCapture(root.buffer.data(), kMaxFrames, 1, 0);
  const Library library(FixturePath("gcc_O2_nofp.so"));
  PrepareIfAsked();
  Relay* relay = library.Get<Relay>("OverAlignedAlloca");
  std::array<FullTrace, 2> traces;
  ExpectExact("libunspool.so", [&] {
    // No compiler unrolls over an atomic, so both traces have the same pcs.
    for (std::atomic<int> i = 0; i < 2; ++i) {
      FullTrace& trace = traces[i];
      CallThrough(relay, [&] {
        trace.result = unspool_capture(trace.buffer.data(), kMaxFrames, 0, 0);
      });
    }
  });
  EXPECT_TRUE(traces[0].complete()) << traces[0];
  EXPECT_TRUE(EndsWith(traces[0].frames(), root.frames())) << traces[0];
  EXPECT_EQ(traces[0], traces[1]);
}

struct FrameProbe {
  void* const* outer;
  bool linked;
};

void FollowFramePointer(void* argument) {
  auto& probe = *static_cast<FrameProbe*>(argument);
  auto* const* own = static_cast<void* const*>(__builtin_frame_address(0));
  auto* const* record = static_cast<void* const*>(*own);
  probe.linked = record > own && record < probe.outer && *record == probe.outer;
}

// Whether a callee of `relay` finds a frame record between its own and this.
[[gnu::noinline]] bool KeepsFramePointer(Relay* relay) {
  FrameProbe probe = {static_cast<void* const*>(__builtin_frame_address(0)),
                      false};
  relay(FollowFramePointer, &probe);
  return probe.linked;
}

TEST(Fixtures, HaveFramePointersAsNamed) {
  for (const std::string build : kBuilds) {
    const Library library(FixturePath(build));
    for (const char* shape : {"Plain", "SavesRegisters", "VeryLarge"}) {
      EXPECT_EQ(KeepsFramePointer(library.Get<Relay>(shape)),
                build.ends_with("_fp.so"))
          << build << ' ' << shape;
    }
  }
}

void ExpectAllShapesExact(const std::string& build) {
  const Library library(FixturePath(build));
  PrepareIfAsked();
  std::vector<Relay*> relays;
  relays.reserve(kFrameShapes.size());
  for (const char* shape : kFrameShapes) {
    relays.push_back(library.Get<Relay>(shape));
  }
  ExpectExact(build, [&] {
    for (Relay* relay : relays) relay(DoNothing, nullptr);
  });
}

TEST_BOTH_WAYS(SingleStep, EveryFrameShapeOfEveryBuild) {
  for (const char* build : kBuilds) ExpectAllShapesExact(build);
  ExpectAllShapesExact("stack_probes.so");
}

// Calls each relay from inside the one before it.
void Nest(std::span<Relay* const> relays) {
  if (relays.empty()) return;
  CallThrough(relays.front(), [&] { Nest(relays.subspan(1)); });
}

TEST_BOTH_WAYS(SingleStep, MixedBuildsOnOneStack) {
  std::list<Library> libraries;
  std::vector<std::vector<Relay*>> stacks(kBuilds.size());
  for (size_t build = 0; build < kBuilds.size(); ++build) {
    const Library& library =
        libraries.emplace_back(FixturePath(kBuilds[build]));
    for (size_t shape = 0; shape < kFrameShapes.size(); ++shape) {
      stacks[(build + 3 * shape) % stacks.size()].push_back(
          library.Get<Relay>(kFrameShapes[shape]));
    }
  }
  PrepareIfAsked();
  ExpectExact("clang_O2_nofp.so", [&] {
    for (const auto& stack : stacks) Nest(stack);
  });
}

TEST_BOTH_WAYS(Cursor, HasTheCalleeSavedRegistersOfEveryFrame) {
  std::list<Library> libraries;
  std::vector<Relay*> relays;
  for (const char* build : kBuilds) {
    const Library& library = libraries.emplace_back(FixturePath(build));
    for (const char* shape : kFrameShapes)
      relays.push_back(library.Get<Relay>(shape));
  }
  PrepareIfAsked();
  const StepReport report = SingleStep(
      [&] {
        for (Relay* relay : relays) relay(DoNothing, nullptr);
        UseLibc();
      },
      {.uses_cursor = true});
  std::cout << report << "; " << report.known_registers << " registers, "
            << report.unknown_registers << " unknown\n";
  EXPECT_EQ(report.exact(), report.steps());
  EXPECT_GT(report.known_registers, 1000 * report.unknown_registers);
}

// While the runtime installs the target's registers, its CFI describes the
// target's stack and not the shadow stack. All other steps must be exact.
void ExpectExactAroundTheJump(const std::string& name,
                              const Workload& workload) {
  const StepReport report = SingleStep(workload);
  std::cout << name << ": " << report.steps() << " steps, " << report.exact()
            << " exact\n";
  EXPECT_GT(report.exact(), report.steps() * 9 / 10) << report;
  EXPECT_LT(report.steps() - report.exact(), kMaxStepsInJumps) << report;
  for (const Mismatch& mismatch : report.with_cfi.mismatches) {
    EXPECT_TRUE(IsIn(mismatch.pc, "libgcc_s") || IsIn(mismatch.pc, "libc.so"))
        << DescribeAddress(mismatch.pc);
  }
}

TEST_BOTH_WAYS(SingleStep, Throw) {
  const Library library(FixturePath("gcc_O2_nofp.so"));
  PrepareIfAsked();
  Relay* relay = library.Get<Relay>("SavesRegisters");
  ExpectExactAroundTheJump("throw", [&] {
    EXPECT_THROW(CallThrough(relay, [] { throw std::range_error("stepped"); }),
                 std::range_error);
  });
}

TEST_BOTH_WAYS(SingleStep, Longjmp) {
  const Library library(FixturePath("gcc_O2_nofp.so"));
  PrepareIfAsked();
  Relay* relay = library.Get<Relay>("Recursive");
  ExpectExactAroundTheJump("longjmp", [&] {
    std::jmp_buf target;
    if (setjmp(target) != 0) return;
    CallThrough(relay, [&] { std::longjmp(target, 1); });
    ADD_FAILURE() << "longjmp returned";
  });
}

TEST_BOTH_WAYS(SingleStep, Swapcontext) {
  const GuardedMemory stack;
  int turns = 0;
  Fiber fiber(stack.bytes(), [&](Fiber& self) {
    ++turns;
    self.Park();
    ++turns;
  });
  const StepReport report = SingleStep([&] {
    fiber.Resume();
    fiber.Resume();
  });
  std::cout << "swapcontext: " << report.steps() << " steps, not judged\n";
  EXPECT_EQ(turns, 2);
  EXPECT_GT(report.steps(), 100);
}

}  // namespace
}  // namespace unspool::test
