// Traces on AArch64, against libgcc's and against known call chains.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csetjmp>
#include <cstring>
#include <deque>
#include <map>
#include <random>
#include <thread>

#include "tests/aarch64/breakpoints.h"
#include "tests/support/fiber.h"
#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/support/machine.h"
#include "tests/support/signals.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

std::string Built(const std::string& name) {
  return "tests/aarch64/" + name + ".so";
}

constexpr std::array kBuilds = {"gcc_O0", "gcc_O2", "gcc_O2_nofp", "clang_O2",
                                "clang_O2_nofp"};

void ExpectRightTrace() {
  for (int walk = 0; walk < 2; ++walk) {
    Comparison seen;
    seen.Capture();
    EXPECT_TRUE(seen.Agrees()) << seen;
  }
}

FullTrace TruthAt(const ucontext_t& context) {
  FullTrace truth;
  truth.result =
      LibgccCaptureContext(&context, truth.buffer.data(), kMaxFrames, 0, 0);
  return truth;
}

// A section of a library that is loaded.
std::span<uint32_t> Loaded(const std::string& path, const Library& library,
                           const char* name) {
  ElfBytes file(path);
  const std::span<char> section = file.Section(name);
  Dl_info info = {};
  dladdr(library.Get<void>("Plain"), &info);
  const auto* header = static_cast<const Elf64_Ehdr*>(info.dli_fbase);
  const auto* segments = reinterpret_cast<const Elf64_Phdr*>(header + 1);
  const size_t offset = section.data() - file.bytes().data();
  for (const Elf64_Phdr& segment : std::span(segments, header->e_phnum)) {
    if (segment.p_type == PT_LOAD &&
        offset - segment.p_offset < segment.p_filesz)
      return {reinterpret_cast<uint32_t*>(AddressOf(header) + segment.p_vaddr +
                                          offset - segment.p_offset),
              section.size() / 4};
  }
  return {};
}

void RunEveryShape(const Library& library) {
  for (const char* shape : kFrameShapes)
    CallThrough(library.Get<Relay>(shape), [] {});
}

// Or the tests below would prove less than they claim.
TEST(Machine, SignsPointersAndHasThePagesAskedFor) {
  EXPECT_NE(getauxval(AT_HWCAP) & HWCAP_PACA, 0U);
  const char* asked = std::getenv("QEMU_PAGESIZE");
  EXPECT_EQ(getpagesize(), asked != nullptr ? std::stoi(asked) : 4096);
  // One signature in 128 is zero.
  const Library library(Built("gcc_O2"));
  uintptr_t signatures = 0;
  for (const char* shape : kFrameShapes)
    CallThrough(library.Get<Relay>(shape), [&] {
      signatures |=
          static_cast<uintptr_t*>(__builtin_frame_address(0))[1] >> 48;
    });
  EXPECT_NE(signatures, 0U);
}

void Descend(std::span<Relay* const> relays,
             const std::function<void()>& bottom) {
  relays.empty()
      ? bottom()
      : CallThrough(relays[0], [&] { Descend(relays.subspan(1), bottom); });
}

// Frames that are found from x29 and frames that are found from sp take turns.
TEST_BOTH_WAYS(Capture, ThroughMixedBuildsSignalsAndThreads) {
  std::deque<Library> libraries;
  for (const char* build : kBuilds) libraries.emplace_back(Built(build));
  PrepareIfAsked();
  const GuardedMemory alternate;
  for (const char* shape : kFrameShapes) {
    std::vector<Relay*> relays;
    for (const Library& library : libraries)
      relays.insert(relays.end(),
                    {library.Get<Relay>(shape), library.Get<Relay>("Alloca")});
    const auto check = [&] {
      const ScopedAlternateStack stack(alternate.bytes());
      Descend(relays, [] {
        ExpectRightTrace();
        RunInHandler([](ucontext_t& context) {
          ExpectRightTrace();
          EXPECT_EQ(TraceOfContext(&context), TruthAt(context));
          RunInHandler([](ucontext_t& /*inner*/) { ExpectRightTrace(); },
                       SIGUSR2);
        });
      });
    };
    check();
    std::thread(check).join();
  }
}

// Leaves, prologues and epilogues, with the return address signed or not.
TEST_BOTH_WAYS(Capture, AtEveryInstruction) {
  for (const char* build : kBuilds) {
    // Clang 14 describes no epilogue, and a prologue only at its end.
    if (std::string_view(build).starts_with("clang")) continue;
    const Library library(Built(build));
    PrepareIfAsked();
    const int reached = StopAtEachInstruction(
        Loaded(Built(build), library, ".text"), [&] { RunEveryShape(library); },
        [](ucontext_t& context) {
          const FullTrace truth = TruthAt(context);
          EXPECT_TRUE(truth.complete());
          EXPECT_EQ(
              TraceOfContext(&context, UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS),
              truth);
        });
    EXPECT_GT(reached, 200) << build;
  }
}

// The same code is loaded twice, the second time without its CFI.
TEST_ISOLATED(Capture, AtEveryInstructionWithNoCfi) {
  for (const char* build : {"gcc_O0", "gcc_O2", "gcc_O2_nofp"}) {
    std::map<uintptr_t, FullTrace> truths;
    size_t exact = 0;
    // No compiler unrolls over an atomic, so both passes have the same callers.
    for (std::atomic<int> pass = 0; pass < 2; ++pass) {
      ElfBytes file(Built(build));
      if (pass == 1) {
        for (const char* name : {".eh_frame", ".eh_frame_hdr"})
          std::ranges::fill(file.Section(name), 0);
        file.Section(".note.gnu.build-id")[16] ^= 1;
      }
      const Library library(file.WriteTemporary("twin.so"));
      const std::span<uint32_t> text = Loaded(Built(build), library, ".text");
      const uintptr_t start = AddressOf(text.data());
      StopAtEachInstruction(
          text, [&] { RunEveryShape(library); },
          [&](ucontext_t& context) {
            FullTrace trace =
                pass == 0 ? TruthAt(context) : TraceOfContext(&context);
            for (unspool_frame& frame :
                 std::span(trace.buffer).first(trace.result.count))
              frame.pc -= frame.pc - start < text.size_bytes() ? start : 0;
            const FullTrace& truth =
                truths.try_emplace(trace.buffer[0].pc, trace).first->second;
            if (pass == 0) return;
            exact += trace == truth;
            EXPECT_EQ(CommonPrefix(trace.frames(), truth.frames()),
                      trace.frames().size())
                << build << " at " << trace.buffer[0].pc;
            EXPECT_TRUE(trace.result.count == 1 ||
                        trace.buffer[1].method >= UNSPOOL_METHOD_ANALYSIS);
          });
    }
    std::cout << build << ": " << exact << " of " << truths.size()
              << " exact\n";
    EXPECT_GT(exact, truths.size() * 7 / 10);
  }
}

// The linker gives a PLT no CFI. Its head runs only until a symbol is bound.
TEST_BOTH_WAYS(Capture, InPltStubs) {
  const std::string path = Built("gcc_O2");
  const size_t size = ElfBytes(path).Section(".plt").size() / 4;
  FullTrace root;
  root.result = LibgccCapture(root.buffer.data(), kMaxFrames, 1, 0);
  int reached = 0;
  for (size_t index = 0; index < size; ++index) {
    const Library library(path);
    PrepareIfAsked();
    reached += StopAtEachInstruction(
        Loaded(path, library, ".plt").subspan(index, 1),
        [&] { RunEveryShape(library); },
        [&](ucontext_t& context) {
          const FullTrace trace = TraceOfContext(&context, UNSPOOL_NO_GUESS);
          EXPECT_TRUE(trace.complete() &&
                      EndsWith(trace.frames(), root.frames()))
              << trace;
          EXPECT_EQ(trace.buffer[1].pc, context.uc_mcontext.regs[30]);
        });
  }
  EXPECT_GE(reached, 9);
}

// As in the vDSO: a leaf with no CFI, here one that no path leaves.
TEST_ISOLATED(Capture, GuessesALeafAndAFrameRecord) {
  const Library library(Built("hand_written"));
  FullTrace root;
  root.result = LibgccCapture(root.buffer.data(), kMaxFrames, 1, 0);
  for (const auto& [name, depth] : {std::pair("EndlessLeaf", 1),
                                    {"EndlessWithRecord", 1},
                                    {"CallsEndlessLeaf", 2}}) {
    sigjmp_buf outside;
    const ScopedHandler handler(SIGTRAP, [&,
                                          depth = depth](ucontext_t& context) {
      context.uc_mcontext.fault_address = 0;
      const FullTrace trace = TraceOfContext(&context);
      EXPECT_TRUE(trace.complete() && EndsWith(trace.frames(), root.frames()))
          << trace;
      EXPECT_EQ(trace.result.count, root.result.count + 1 + depth) << trace;
      EXPECT_EQ(trace.buffer[1].method, UNSPOOL_METHOD_GUESS);
      EXPECT_EQ(TraceOfContext(&context, UNSPOOL_NO_GUESS).result.end,
                UNSPOOL_END_NO_RULE);
      siglongjmp(outside, 1);
    });
    if (sigsetjmp(outside, 1) == 0) library.Get<void()>(name)();
  }
}

TEST_BOTH_WAYS(Capture, ThroughSveFramesOfAnyVectorLength) {
  const Library library(Built("sve"));
  PrepareIfAsked();
  for (const int bytes : {16, 64}) {
    ASSERT_EQ(prctl(PR_SVE_SET_VL, bytes), bytes);
    CallThrough(library.Get<Relay>("Plain"), [] {
      ExpectRightTrace();
      FullTrace trace;
      trace.result = unspool_capture(trace.buffer.data(), kMaxFrames, 0, 0);
      EXPECT_TRUE(std::ranges::count(trace.frames(), UNSPOOL_METHOD_CFI,
                                     &unspool_frame::method) > 0)
          << trace;
      RunInHandler([](ucontext_t& /*context*/) { ExpectRightTrace(); });
    });
  }
}

TEST_BOTH_WAYS(Capture, OnFibers) {
  const GuardedMemory stack;
  FullTrace callers;
  Fiber fiber(stack.bytes(), [&](Fiber& self) {
    callers.result = unspool_capture(callers.buffer.data(), kMaxFrames, 1, 0);
    self.Park();
  });
  fiber.Resume();
  EXPECT_TRUE(callers.complete() && callers.result.count > 2) << callers;
  const FullTrace parked = TraceOfContext(&fiber.context());
  EXPECT_TRUE(parked.complete() && EndsWith(parked.frames(), callers.frames()))
      << parked;
}

TEST_ISOLATED(Capture, SurvivesJunk) {
  const Library library(Built("gcc_O2"));
  const std::span<uint32_t> text = Loaded(Built("gcc_O2"), library, ".text");
  const GuardedMemory stack(64 << 10);
  std::mt19937_64 random(1);
  const auto junk = [&]() -> uintptr_t {
    return std::array{AddressOf(&text[random() % text.size()]),
                      stack.begin() + random() % (66 << 10),
                      uintptr_t{random()}}[random() % 3];
  };
  std::ranges::generate(stack.words(), junk);
  int frames = 0;
  for (int i = 0; i < 500; ++i) {
    unspool_registers registers = {
        junk(),   stack.begin() + random() % (66 << 10) / 8 * 8,
        junk(),   i % 2U,
        1U << 30, {}};
    registers.other[30] = junk();
    const FullTrace trace = TraceOfRegisters(registers);
    EXPECT_FALSE(trace.complete());
    frames += trace.result.count;
  }
  EXPECT_GT(frames, 520);
}

TEST_ISOLATED(Capture, StaysWithinItsStackBudget) {
  constexpr size_t kBudget = 6 << 10;
  const Library library(Built("gcc_O2"));
  const GuardedMemory stack;
  static std::array<unspool_frame, 64> frames;
  uintptr_t top = 0;
  Fiber fiber(stack.bytes(), [&](Fiber& /*self*/) {
    CallThrough(library.Get<Relay>("OverAlignedAlloca"), [&] {
      top = (unspool_capture(frames.data(), frames.size(), 0, 0), frames[0].sp);
    });
  });
  fiber.Resume();
  const auto lowest = std::ranges::find_if(
      stack.words(), [](uintptr_t word) { return word != 0; });
  std::cout << top - AddressOf(&*lowest) << " bytes\n";
  EXPECT_LT(top - AddressOf(&*lowest), kBudget);
}

volatile double sink = 2;
// What each level of the chain returns to, outermost first.
uintptr_t chain[3];

template <int kLevel>
[[gnu::noinline]] void Level() {
  chain[kLevel] = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  if constexpr (kLevel < 2) {
    Level<kLevel + 1>();
  } else {
    // Through the PLT, into libc and libm.
    char text[64];
    std::snprintf(text, sizeof text, "%f", std::log(sink));
    std::free(strdup(text));
  }
  sink = 2;
}

TEST_BOTH_WAYS(Sampling, FindsAKnownCallChain) {
  FullTrace root;
  root.result = LibgccCapture(root.buffer.data(), kMaxFrames, 1, 0);
  // Not an atomic, whose calls would be frames of their own.
  volatile int samples = 0;
  int deep = 0;
  int wrong = 0;
  const itimerval delay = {{}, {0, 300}};
  const ScopedHandler handler(SIGALRM, [&](ucontext_t& context) {
    const FullTrace trace = TraceOfContext(&context);
    const Frames inner = trace.frames().first(
        std::max(0, trace.result.count - root.result.count));
    bool is_right = trace.complete() && EndsWith(trace.frames(), root.frames());
    // The last of these is this function.
    for (size_t level = 0; level < 3 && level + 1 < inner.size(); ++level)
      is_right &=
          inner[inner.size() - 1 - level].pc == chain[level] || samples == 0;
    deep += inner.size() > 4;
    if (!is_right && ++wrong < 4) std::cout << trace;
    samples = samples + 1;
    if (samples < 1000) setitimer(ITIMER_REAL, &delay, nullptr);
  });
  for (bool is_first = true; samples < 1000; is_first = false) {
    Level<0>();
    if (is_first) setitimer(ITIMER_REAL, &delay, nullptr);
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_GT(deep, 500);
}

}  // namespace
}  // namespace unspool::test
