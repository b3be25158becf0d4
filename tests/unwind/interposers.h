// Linking this in replaces the allocator's and the locks' entry points, for
// every module, with ones that count their calls.
#ifndef UNSPOOL_TESTS_UNWIND_INTERPOSERS_H_
#define UNSPOOL_TESTS_UNWIND_INTERPOSERS_H_

namespace unspool::test {

struct CallCounts {
  int allocator = 0;
  int locks = 0;
};

// The calling thread's counts so far. Signal-safe.
CallCounts CountedCalls();

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_UNWIND_INTERPOSERS_H_
