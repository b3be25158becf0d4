// <unspool/jit.h>, on code that really runs.
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unspool/jit.h>

#include <atomic>
#include <cstring>
#include <string>
#include <thread>

#include "tests/jitreg/generated_code.h"
#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/support/signals.h"
#include "tests/support/single_step.h"
#include "tests/support/trace.h"

namespace unspool::test {
namespace {

// With these, a frame can only come from what was registered.
constexpr unsigned kNoInference = UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS;
constexpr unspool_jit_unwind kSteps = UNSPOOL_JIT_UNWIND_STEPS;
constexpr unspool_jit_unwind kEhFrame = UNSPOOL_JIT_UNWIND_EH_FRAME;
constexpr unspool_jit_unwind kFramePointer = UNSPOOL_JIT_UNWIND_FRAME_POINTER;

unspool_jit_handle Register(const unspool_jit_code& code) {
  unspool_jit_handle handle = 0;
  EXPECT_EQ(unspool_jit_register(&code, &handle), UNSPOOL_JIT_OK);
  return handle;
}

struct Place {
  unspool_jit_status status;
  unspool_jit_location location;
  std::string name;
  std::string file;
};

Place Locate(const void* pc) {
  Place place = {};
  place.location.size = sizeof place.location;
  char name[64];
  char file[64];
  place.status = unspool_jit_locate(AddressOf(pc), &place.location, name,
                                    sizeof name, file, sizeof file);
  place.name = name;
  place.file = file;
  return place;
}

FullTrace last_trace;

void Capture(const ChainLink* /*rest*/) {
  last_trace.result =
      unspool_capture(last_trace.buffer.data(), kMaxFrames, 0, kNoInference);
}

// Whether a walk from a callback gets through `link` and on to the root.
[[gnu::noinline]] bool WalksThrough(ChainLink link) {
  const ChainLink rest = {Capture};
  link.function(&rest);
  return last_trace.complete() &&
         last_trace.buffer[3].pc == AddressOf(__builtin_return_address(0));
}

// Twice, since the second run finds the rules in the cache.
void ExpectExactAtEveryInstruction(ChainLink outer, ChainLink inner) {
  const ChainLink rest[] = {inner, {[](const ChainLink* /*rest*/) {}}};
  for (int run = 0; run < 2; ++run) {
    const StepReport report = SingleStep([&] { outer.function(rest); },
                                         {.capture_options = kNoInference});
    EXPECT_GT(report.without_cfi.steps(), 15);
    EXPECT_EQ(report.exact(), report.steps()) << report;
  }
}

TEST_BOTH_WAYS(Registry, EveryDescriptionIsExactAtEveryInstruction) {
  const CodeHeap heap(4096);
  for (const auto outer_unwind : {kFramePointer, kSteps, kEhFrame}) {
    for (const auto inner_unwind : {kFramePointer, kSteps, kEhFrame}) {
      SCOPED_TRACE(testing::Message()
                   << outer_unwind << " calls " << inner_unwind);
      const GeneratedLink outer(heap.at(0), outer_unwind, 16 * outer_unwind);
      const GeneratedLink inner(heap.at(64), inner_unwind, 32 * inner_unwind);
      const auto handles = {Register(outer.Describe()),
                            Register(inner.Describe())};
      ExpectExactAtEveryInstruction(outer.link(), inner.link());
      for (const auto handle : handles) {
        EXPECT_EQ(unspool_jit_unregister(handle), UNSPOOL_JIT_OK);
      }
    }
  }
}

TEST_ISOLATED(Registry, StepsCanSayThatTheFramePointerIsSet) {
  const CodeHeap heap(4096);
  const GeneratedLink link(heap.at(0), kFramePointer, 48);
  const unspool_jit_step steps[] = {
      {5, 8, 8}, {8, UNSPOOL_JIT_FRAME_POINTER_IS_SET, 0}, {26, 0, 0}};
  unspool_jit_code code = link.Describe();
  code.unwind = kSteps;
  code.steps = steps;
  code.step_count = std::size(steps);
  Register(code);
  ExpectExactAtEveryInstruction(link.link(), link.link());
}

// call callee; push; xor %ecx,%ecx; <here>. The last byte looks like leave,
// and the callee has left rbp just below the pushed code address.
TEST_ISOLATED(Registry, APushAfterACallIsNotTakenForAnEpilogue) {
  const CodeHeap heap(4096);
  GeneratedLink outer(heap.at(0), kFramePointer, 16);
  outer.AddFalseEpilogue();
  const GeneratedLink inner(heap.at(64), kFramePointer, 16);
  Register(outer.Describe());
  Register(inner.Describe());
  const ChainLink rest[] = {inner.link(), {[](const ChainLink* /*rest*/) {}}};
  const auto run = [&] { outer.link().function(rest); };
  EXPECT_EQ(SingleStep(run, {.capture_options = kNoInference}).wrong(), 0);
  const StepReport report = SingleStep(run);
  EXPECT_EQ(report.exact(), report.steps()) << report;
}

TEST_ISOLATED(Registry, WorksOnTheSmallestThreadStack) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer enlarges every frame";
#endif
  const Library closable("libz.so.1");
  const CodeHeap heap(4096);
  const GeneratedLink link(heap.at(0), kEhFrame, 16);
  unspool_jit_code code = link.Describe("small");
  const auto body = [](void* described) -> void* {
    unspool_jit_handle handle = 0;
    const bool worked =
        unspool_prepare() == 0 &&
        unspool_jit_register(static_cast<unspool_jit_code*>(described),
                             &handle) == UNSPOOL_JIT_OK;
    return worked ? described : nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 16 << 10), 0);
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, body, &code), 0);
  void* result = nullptr;
  pthread_join(thread, &result);
  EXPECT_EQ(result, &code);
}

// glibc unmaps a library before it stops naming it as the owner of its
// addresses.
TEST_ISOLATED(Registry, CodeCanTakeThePlaceOfALibraryThatIsBeingClosed) {
  std::atomic<bool> done = false;
  std::thread closer([&] {
    while (!done) const Library library("libz.so.1");
  });
  for (int i = 0; i < 30'000 && !testing::Test::HasFailure(); ++i) {
    const CodeHeap heap(64 << 10);
    const GeneratedLink link(heap.at(0), UNSPOOL_JIT_UNWIND_NOTHING, 16);
    WalksThrough(link.link());
    EXPECT_EQ(last_trace.result.count, 2) << last_trace;
  }
  done = true;
  closer.join();
}

TEST_ISOLATED(Registry, InputsAreCopiedAndRulesMoveWithTheCode) {
  const CodeHeap heap(4096);
  unspool_jit_handle handle = 0;
  {
    GeneratedLink link(heap.at(0), kEhFrame, 48);
    link.UseExpressionInEhFrame();
    std::string name = "moved";
    handle = Register(link.Describe(name.c_str()));
    name.assign("wiped");
    link = GeneratedLink(heap.at(1024), kSteps, 16);
  }
  // The second move overlaps the code's own last place.
  size_t from = 0;
  for (const size_t to : {512, 504}) {
    EXPECT_TRUE(WalksThrough(GeneratedLink::LinkAt(heap.at(from))))
        << last_trace;
    std::memmove(heap.at(to), heap.at(from), GeneratedLink::kMaxSize);
    ASSERT_EQ(unspool_jit_move(handle, heap.at(to)), UNSPOOL_JIT_OK);
    EXPECT_EQ(Locate(heap.at(from + 24)).status, UNSPOOL_JIT_NOT_FOUND);
    EXPECT_EQ(Locate(heap.at(to + 24)).name, "moved");
    from = to;
  }
  const ChainLink moved = GeneratedLink::LinkAt(heap.at(from));
  ExpectExactAtEveryInstruction(moved, moved);
  ASSERT_TRUE(WalksThrough(moved));
  EXPECT_EQ(last_trace.buffer[2].method, UNSPOOL_METHOD_CFI);
}

TEST_ISOLATED(Registry, NoRuleOutlivesItsCode) {
  const CodeHeap heap(4096);
  const GeneratedLink first(heap.at(0), kSteps, 16);
  const unspool_jit_handle handle = Register(first.Describe("first"));
  EXPECT_TRUE(WalksThrough(first.link()));
  EXPECT_EQ(last_trace.buffer[2].method, UNSPOOL_METHOD_TABLE);

  const GeneratedLink recompiled(heap.at(0), kEhFrame, 96);
  const unspool_jit_code code = recompiled.Describe("recompiled");
  ASSERT_EQ(unspool_jit_replace(handle, &code), UNSPOOL_JIT_OK);
  EXPECT_TRUE(WalksThrough(recompiled.link())) << last_trace;
  EXPECT_EQ(Locate(heap.at(3)).name, "recompiled");

  ASSERT_EQ(unspool_jit_unregister(handle), UNSPOOL_JIT_OK);
  EXPECT_FALSE(WalksThrough(recompiled.link()));
  EXPECT_EQ(last_trace.result.count, 2);
  EXPECT_EQ(last_trace.result.end, UNSPOOL_END_NO_RULE);
  EXPECT_EQ(Locate(heap.at(3)).status, UNSPOOL_JIT_NOT_FOUND);
}

TEST_ISOLATED(Registry, GivesNamesAndPositions) {
  const CodeHeap heap(4096);
  const unspool_jit_position positions[] = {{4, 10}, {8, 11}, {8, 12}, {20, 7}};
  unspool_jit_code code = GeneratedLink(heap.at(0), kFramePointer, 0)
                              .Describe("scan \"t\" <\xc3\xa9>");
  code.positions = positions;
  code.position_count = std::size(positions);
  code.file = "query.sql";
  const unspool_jit_handle handle = Register(code);

  const Place place = Locate(heap.at(19));
  EXPECT_EQ(place.name, code.name);
  EXPECT_EQ(place.file, "query.sql");
  EXPECT_EQ(place.location.start, AddressOf(heap.at(0)));
  EXPECT_EQ(place.location.code_size, code.code_size);
  EXPECT_EQ(place.location.source, UNSPOOL_JIT_SOURCE_REGISTERED);
  EXPECT_EQ(place.location.position_kind, UNSPOOL_JIT_POSITION_LINE);
  EXPECT_EQ(place.location.position, 12);
  EXPECT_EQ(Locate(heap.at(20)).location.position, 7);
  EXPECT_EQ(Locate(heap.at(3)).location.position_kind,
            UNSPOOL_JIT_POSITION_NONE);
  EXPECT_EQ(Locate(heap.at(code.code_size)).status, UNSPOOL_JIT_NOT_FOUND);

  char cut[5];
  unspool_jit_location location = place.location;
  ASSERT_EQ(unspool_jit_locate(AddressOf(heap.at(4)), &location, cut,
                               sizeof cut, nullptr, 0),
            UNSPOOL_JIT_OK);
  EXPECT_STREQ(cut, "scan");
  EXPECT_EQ(location.name_length, std::strlen(code.name));
  EXPECT_EQ(location.file_length, 9);

  code.file = code.name = nullptr;
  ASSERT_EQ(unspool_jit_replace(handle, &code), UNSPOOL_JIT_OK);
  const Place bytecode = Locate(heap.at(4));
  EXPECT_EQ(bytecode.status, UNSPOOL_JIT_OK);
  EXPECT_EQ(bytecode.name, "");
  EXPECT_EQ(bytecode.location.position_kind,
            UNSPOOL_JIT_POSITION_BYTECODE_INDEX);
  EXPECT_EQ(bytecode.location.position, 10);
}

TEST_ISOLATED(Registry, BadInputGetsItsOwnErrorAndChangesNothing) {
  const CodeHeap heap(4096);
  const GeneratedLink neighbour(heap.at(0), kSteps, 16);
  const GeneratedLink kept(heap.at(64), kSteps, 32);
  const GeneratedLink other(heap.at(128), kEhFrame, 48);
  Register(neighbour.Describe("neighbour"));
  const unspool_jit_handle handle = Register(kept.Describe("kept"));

  const auto expect_refused = [&](unspool_jit_status status, auto spoil) {
    SCOPED_TRACE(unspool_jit_status_name(status));
    unspool_jit_code code = other.Describe("other");
    spoil(code);
    unspool_jit_handle untouched = 7;
    EXPECT_EQ(unspool_jit_register(&code, &untouched), status);
    EXPECT_EQ(untouched, 7);
    EXPECT_EQ(unspool_jit_replace(handle, &code), status);
    EXPECT_EQ(Locate(heap.at(128)).status, UNSPOOL_JIT_NOT_FOUND);
    EXPECT_EQ(Locate(heap.at(0)).name, "neighbour");
    EXPECT_EQ(Locate(heap.at(64)).name, "kept");
    EXPECT_TRUE(WalksThrough(kept.link()));
  };
  using Code = unspool_jit_code;
  expect_refused(UNSPOOL_JIT_INVALID_ARGUMENT,
                 [](Code& code) { code.size = 8; });
  expect_refused(UNSPOOL_JIT_INVALID_ARGUMENT,
                 [](Code& code) { code.code_size = 0; });
  expect_refused(UNSPOOL_JIT_INVALID_ARGUMENT,
                 [](Code& code) { code.unwind = 9; });
  expect_refused(UNSPOOL_JIT_INVALID_ARGUMENT,
                 [](Code& code) { code.unwind = 0; });
  expect_refused(UNSPOOL_JIT_TOO_LARGE,
                 [](Code& code) { code.code_size = 1L << 31; });
  expect_refused(UNSPOOL_JIT_MALFORMED_CFI,
                 [](Code& code) { code.eh_frame_size -= 6; });
  expect_refused(UNSPOOL_JIT_CFI_MISSES_CODE,
                 [&](Code& code) { code.start = heap.at(256); });
  expect_refused(UNSPOOL_JIT_OVERLAP, [&](Code& code) {
    code = neighbour.Describe();
    code.start = heap.at(code.code_size - 1);
  });

  const std::vector<unspool_jit_step> bad_steps[] = {
      {{5, 8, 0}, {5, 16, 0}}, {{99, 8, 0}},    {{1, 12, 0}}, {{1, 8, 16}},
      {{1, 131064, 0}},        {{1, 1024, 504}}};
  for (const auto& steps : bad_steps) {
    expect_refused(UNSPOOL_JIT_BAD_STEPS, [&](Code& code) {
      code = kept.Describe();
      code.steps = steps.data();
      code.step_count = steps.size();
    });
  }
  const unspool_jit_position backwards[] = {{8, 1}, {4, 2}};
  expect_refused(UNSPOOL_JIT_BAD_POSITIONS, [&](Code& code) {
    code.positions = backwards;
    code.position_count = 2;
  });
  EXPECT_EQ(unspool_jit_move(handle, heap.at(8)), UNSPOOL_JIT_OVERLAP);
  EXPECT_TRUE(WalksThrough(kept.link()));
}

TEST_ISOLATED(Registry, AcceptsStepsAtTheirLimits) {
  const CodeHeap heap(4096);
  unspool_jit_code code =
      GeneratedLink(heap.at(0), kFramePointer, 0).Describe();
  const unspool_jit_step largest = {0, 131056, 496};
  code.unwind = kSteps;
  code.steps = &largest;
  code.step_count = 1;
  EXPECT_NE(Register(code), 0);
}

TEST_ISOLATED(Registry, AStaleHandleStaysStaleWhenItsSlotIsReused) {
  const CodeHeap heap(4096);
  const GeneratedLink link(heap.at(0), kSteps, 16);
  const unspool_jit_code code = link.Describe();
  const unspool_jit_handle old = Register(code);
  ASSERT_EQ(unspool_jit_unregister(old), UNSPOOL_JIT_OK);
  Register(code);
  for (const unspool_jit_handle stale : {old, uint64_t{0}, UINT64_MAX}) {
    EXPECT_EQ(unspool_jit_unregister(stale), UNSPOOL_JIT_STALE_HANDLE);
    EXPECT_EQ(unspool_jit_replace(stale, &code), UNSPOOL_JIT_STALE_HANDLE);
    EXPECT_EQ(unspool_jit_move(stale, heap.at(64)), UNSPOOL_JIT_STALE_HANDLE);
  }
  EXPECT_TRUE(WalksThrough(link.link()));
}

TEST_ISOLATED(Registry, RunsOutOfMemoryCleanlyAndRecovers) {
  const CodeHeap heap(4096);
  const GeneratedLink link(heap.at(0), kSteps, 16);
  const unspool_jit_handle kept = Register(link.Describe());
  rlimit limit = {};
  getrlimit(RLIMIT_AS, &limit);
  const rlimit exhausted = {0, limit.rlim_max};

  // The code is never run, so it need not be mapped.
  unspool_jit_code code = link.Describe("filler");
  unspool_jit_handle handle = 0;
  for (int round = 0; round < 3; ++round) {
    setrlimit(RLIMIT_AS, &exhausted);
    unspool_jit_status status = UNSPOOL_JIT_OK;
    for (int i = 0; i < 1'000'000 && status == UNSPOOL_JIT_OK; ++i) {
      code.start = reinterpret_cast<void*>(AddressOf(code.start) + 4096);
      status = unspool_jit_register(&code, &handle);
    }
    const unspool_jit_status removal = unspool_jit_unregister(handle);
    setrlimit(RLIMIT_AS, &limit);
    EXPECT_EQ(status, UNSPOOL_JIT_OUT_OF_MEMORY);
    EXPECT_EQ(Locate(code.start).status, UNSPOOL_JIT_NOT_FOUND);
    EXPECT_TRUE(removal == UNSPOOL_JIT_OK || handle == 0);
    handle = Register(code);
  }
  // Enough to make every table inside grow again.
  for (int i = 0; i < 20'000 && !testing::Test::HasFailure(); ++i) {
    code.start = reinterpret_cast<void*>(AddressOf(code.start) + 4096);
    Register(code);
  }
  EXPECT_TRUE(WalksThrough(link.link()));
  EXPECT_EQ(unspool_jit_unregister(kept), UNSPOOL_JIT_OK);
}

// One thread runs code, and is sampled, while another keeps replacing that
// code's description, and adds, moves and removes its neighbours.
TEST_ISOLATED(Registry, CapturesStayRightWhileOthersChangeIt) {
  constexpr int kNeighbours = 200;
  constexpr int kRounds = 100;
  const CodeHeap heap(1 << 20);
  GeneratedLink steady(heap.at(kNeighbours / 2 * 128 + 96), kEhFrame, 48);
  steady.UseExpressionInEhFrame();
  const unspool_jit_code steady_code = steady.Describe("steady");
  const unspool_jit_handle steady_handle = Register(steady_code);

  std::atomic<int> samples = 0;
  std::atomic<int> bad_samples = 0;
  const ScopedHandler handler(SIGPROF, [&](ucontext_t& context) {
    char name[8];
    unspool_jit_location location = {};
    location.size = sizeof location;
    unspool_jit_locate(AddressOf(steady_code.start), &location, name,
                       sizeof name, nullptr, 0);
    if (!TraceOfContext(&context).complete() ||
        std::strcmp(name, "steady") != 0) {
      ++bad_samples;
    }
    ++samples;
  });

  std::atomic<bool> done = false;
  std::thread writer([&, runner = pthread_self()] {
    for (int round = 0; round < kRounds; ++round) {
      std::vector<unspool_jit_handle> handles;
      for (int i = 0; i < kNeighbours; ++i) {
        handles.push_back(Register(
            GeneratedLink(heap.at(i * 128), kSteps, 16).Describe("other")));
        EXPECT_EQ(unspool_jit_replace(steady_handle, &steady_code),
                  UNSPOOL_JIT_OK);
        EXPECT_EQ(unspool_jit_move(handles[i], heap.at(i * 128 + 32)),
                  UNSPOOL_JIT_OK);
        if (i % 10 == 0) pthread_kill(runner, SIGPROF);
      }
      for (const auto handle : handles) unspool_jit_unregister(handle);
    }
    done = true;
  });

  // This code changes shape at one address, which no stale rule may survive.
  for (int i = 0; !done && !testing::Test::HasFailure(); ++i) {
    const GeneratedLink own(heap.at(96), kSteps, 16 + i % 4 * 16);
    const unspool_jit_handle handle = Register(own.Describe());
    EXPECT_TRUE(WalksThrough(own.link())) << last_trace;
    for (int j = 0; j < 10; ++j)
      EXPECT_TRUE(WalksThrough(steady.link())) << last_trace;
    unspool_jit_unregister(handle);
  }
  writer.join();
  EXPECT_GT(samples, 0);
  EXPECT_EQ(bad_samples, 0);
}

}  // namespace
}  // namespace unspool::test
