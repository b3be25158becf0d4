// Time, for code that must not wait for ever. Signal-safe.
#ifndef UNSPOOL_BASE_OS_CLOCK_H_
#define UNSPOOL_BASE_OS_CLOCK_H_

#include <algorithm>
#include <cstdint>
#include <ctime>

#include "base/syscall.h"

namespace unspool {

inline constexpr int64_t kMillisecond = 1000000;
inline constexpr int64_t kSecond = 1000 * kMillisecond;

// 0 if a sandbox refuses the call.
inline int64_t Nanoseconds(clockid_t clock) {
  timespec now = {};
  Syscall(SYS_clock_gettime, clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

inline int64_t Milliseconds(clockid_t clock) {
  return Nanoseconds(clock) / kMillisecond;
}

// The monotonic clock, through the vDSO.
inline int64_t FastNanoseconds() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

inline timespec AsTimespec(int64_t nanoseconds) {
  return {nanoseconds / kSecond, nanoseconds % kSecond};
}

// Asks is_done() every millisecond. Returns false if time runs out.
template <typename Condition>
bool WaitUntil(int64_t limit_ms, Condition is_done) {
  const int64_t deadline = Milliseconds(CLOCK_MONOTONIC) + limit_ms;
  // The count ends the loop even where the clock cannot be read.
  for (int64_t i = 0; i < limit_ms && Milliseconds(CLOCK_MONOTONIC) < deadline;
       ++i) {
    if (is_done()) return true;
    const timespec pause = AsTimespec(kMillisecond);
    Syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &pause, nullptr);
  }
  return is_done();
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_CLOCK_H_
