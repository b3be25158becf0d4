// Tests that run in a process of their own. The library remembers what it has
// seen and cannot forget unspool_prepare, so only a new process starts cold.
// The parent must therefore never call the library itself.
#ifndef UNSPOOL_TESTS_SUPPORT_ISOLATION_H_
#define UNSPOOL_TESTS_SUPPORT_ISOLATION_H_

#include <gtest/gtest.h>
#include <unspool/unspool.h>

#include <string>

#include "tests/support/process.h"

// Defines two isolated tests with one body: NAME never calls unspool_prepare,
// and NAME_Prepared has called it before the body starts.
#define TEST_BOTH_WAYS(suite, name)                                \
  void suite##name();                                              \
  TEST(suite, name) { RunIsolated(suite##name, false); }           \
  TEST(suite, name##_Prepared) { RunIsolated(suite##name, true); } \
  void suite##name()

// Defines one isolated test, which starts without tables.
#define TEST_ISOLATED(suite, name)                       \
  void suite##name();                                    \
  TEST(suite, name) { RunIsolated(suite##name, false); } \
  void suite##name()

namespace unspool::test {

inline bool is_prepared_run = false;

// For the body of TEST_BOTH_WAYS to call after it has loaded a library.
inline void PrepareIfAsked() {
  if (is_prepared_run) {
    ASSERT_EQ(unspool_prepare(), 0);
  }
}

// The child prints its own failures, and its exit status carries the verdict.
inline void RunIsolated(void (*body)(), bool prepared) {
  constexpr int kSkipped = 77;
  const std::string outcome = WaitFor(StartChild([&] {
    is_prepared_run = prepared;
    PrepareIfAsked();
    body();
    if (testing::Test::HasFailure()) return 1;
    return testing::Test::IsSkipped() ? kSkipped : 0;
  }));
  if (outcome == ExitedWith(kSkipped)) GTEST_SKIP() << "for the reason above";
  EXPECT_EQ(outcome, ExitedWith(0));
}

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_ISOLATION_H_
