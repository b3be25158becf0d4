#ifndef UNSPOOL_TESTS_PROFILE_WORKLOADS_SPIN_H_
#define UNSPOOL_TESTS_PROFILE_WORKLOADS_SPIN_H_

#include <cstdint>
#include <ctime>

namespace unspool::test {

inline int64_t CpuMicroseconds() {
  timespec now = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// Uses so much CPU time in its caller, nearly all of it in user code.
[[gnu::always_inline]] inline void Spin(int64_t microseconds) {
  for (const int64_t end = CpuMicroseconds() + microseconds;
       CpuMicroseconds() < end;) {
    for (int i = 0; i < 100000; ++i) asm volatile("");  // profile: Spin
  }
}

}  // namespace unspool::test

// A function that the profile must show under its plain name.
#define SPINNER(name)                                            \
  extern "C" [[gnu::noinline]] void name(int64_t microseconds) { \
    ::unspool::test::Spin(microseconds);                         \
  }

#endif  // UNSPOOL_TESTS_PROFILE_WORKLOADS_SPIN_H_
