// The cursor, against libgcc. single_step_test.cc has its registers at every
// instruction.
#include <gtest/gtest.h>
#include <unwind.h>

#include <cerrno>
#include <unspool/unspool.hpp>
#include <vector>

#include "tests/support/machine.h"
#include "tests/support/signals.h"
#include "tests/support/trace.h"

namespace unspool::test {
namespace {

// By DWARF number.
#ifdef __x86_64__
constexpr unsigned kCalleeSaved[] = {3, 6, 12, 13, 14, 15};
constexpr unsigned kCallerSaved[] = {0, 1, 2, 4, 5, 8, 9, 10, 11};
#else
constexpr unsigned kCalleeSaved[] = {19, 20, 21, 22, 23, 24,
                                     25, 26, 27, 28, 29};
constexpr unsigned kCallerSaved[] = {0, 1, 8, 9, 15, 16, 17};
#endif

FullTrace RestOf(Cursor cursor) {
  FullTrace trace;
  int count = 0;
  do {
    trace.buffer.at(count++) = cursor.frame();
  } while (cursor.Step());
  trace.result = {count, cursor.end(), 0};
  return trace;
}

[[gnu::noinline]] void ExpectLibgccsFramesFromHere() {
  const FullTrace trace = RestOf(Cursor());
  FullTrace truth;
  truth.result = LibgccCapture(truth.buffer.data(), kMaxFrames, 1, 0);
  EXPECT_TRUE(trace.complete());
  EXPECT_EQ(trace.result.count, truth.result.count + 1);
  EXPECT_TRUE(EndsWith(trace.frames(), truth.frames())) << trace << truth;
}

TEST(Cursor, StartsHere) {
  ExpectLibgccsFramesFromHere();
  RunInHandler([](ucontext_t& /*context*/) { ExpectLibgccsFramesFromHere(); });
}

TEST(Cursor, StartsFromAContextOrRegisters) {
  RunInHandler([](ucontext_t& context) {
    FullTrace truth;
    truth.result =
        LibgccCaptureContext(&context, truth.buffer.data(), kMaxFrames, 0, 0);
    EXPECT_EQ(RestOf(Cursor(context)), truth);
    EXPECT_EQ(RestOf(Cursor(RegistersOf(context))),
              TraceOfRegisters(RegistersOf(context)));
  });
}

TEST(Cursor, CopyGoesOnByItself) {
  Cursor cursor;
  const FullTrace whole = RestOf(cursor);
  ASSERT_TRUE(cursor.Step());
  Cursor copy = cursor;
  while (cursor.Step()) {
  }
  EXPECT_FALSE(cursor.Step());
  EXPECT_EQ(cursor.frame().pc, whole.frames().back().pc);
  EXPECT_EQ(copy.frame().pc, whole.frames()[1].pc);
  EXPECT_EQ(RestOf(copy).result.count, whole.result.count - 1);
}

using RegistersByFrame = std::vector<std::vector<uintptr_t>>;

TEST(Cursor, KnowsTheCalleeSavedRegistersAndNoOthers) {
  RegistersByFrame truth;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* frames) {
        if (_Unwind_GetIP(context) == 0) return _URC_NO_REASON;
        auto& values = static_cast<RegistersByFrame*>(frames)->emplace_back();
        for (const unsigned number : kCalleeSaved)
          values.push_back(_Unwind_GetGR(context, static_cast<int>(number)));
        return _URC_NO_REASON;
      },
      &truth);

  RegistersByFrame seen;
  for (Cursor cursor; cursor.Step();) {
    auto& values = seen.emplace_back();
    for (const unsigned number : kCalleeSaved)
      values.push_back(cursor.Register(number).value_or(0xbad));
    for (const unsigned number : kCallerSaved)
      EXPECT_EQ(cursor.Register(number), std::nullopt) << number;
    EXPECT_EQ(cursor.Register(1000), std::nullopt);
  }
  ASSERT_GT(truth.size(), seen.size());
  EXPECT_EQ(seen,
            RegistersByFrame(truth.end() - std::ssize(seen), truth.end()));
}

TEST(Cursor, RefusesBadArgumentsAndJunk) {
  unspool_cursor cursor;
  uintptr_t value = 0;
  EXPECT_EQ(unspool_cursor_init(nullptr, 0), EINVAL);
  EXPECT_EQ(unspool_cursor_init(&cursor, 1U << 20), EINVAL);
  EXPECT_EQ(unspool_cursor_init_context(&cursor, nullptr, 0), EINVAL);
  EXPECT_EQ(unspool_cursor_init_registers(&cursor, nullptr, 0), EINVAL);
  EXPECT_EQ(unspool_cursor_step(&cursor), 0);
  EXPECT_EQ(cursor.end, UNSPOOL_END_INVALID_ARGUMENT);
  EXPECT_EQ(unspool_cursor_register(&cursor, kCalleeSaved[0], &value), 0);

  Cursor lost(Registers{Cursor().frame().pc, 4096, 4096, 1, 0, {}});
  EXPECT_FALSE(lost.Step());
  EXPECT_EQ(lost.end(), UNSPOOL_END_UNREADABLE_MEMORY);
}

}  // namespace
}  // namespace unspool::test
