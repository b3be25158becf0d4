// CPU time, as the kernel divides it.
#ifndef UNSPOOL_REMOTE_PROC_CPU_TIME_H_
#define UNSPOOL_REMOTE_PROC_CPU_TIME_H_

#include <algorithm>
#include <cstdint>

namespace unspool::remote {

// The total is exact. Most kernels divide it by where their ticks land, so the
// parts are estimates, and one of them may fall between two readings.
struct CpuTime {
  int64_t total_ns() const { return user_ns + system_ns; }

  CpuTime& operator+=(CpuTime other) {
    user_ns += other.user_ns;
    system_ns += other.system_ns;
    return *this;
  }

  // No part of the result is negative.
  CpuTime Since(CpuTime earlier) const {
    const int64_t total = std::max<int64_t>(0, total_ns() - earlier.total_ns());
    const int64_t user =
        std::clamp<int64_t>(user_ns - earlier.user_ns, 0, total);
    return {user, total - user};
  }

  int64_t user_ns = 0;
  int64_t system_ns = 0;
};

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_PROC_CPU_TIME_H_
