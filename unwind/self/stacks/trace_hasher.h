// Takes the place of a pointer into a trace, and hashes the frames that a walk
// would store through that. Signal-safe.
#ifndef UNSPOOL_UNWIND_SELF_STACKS_TRACE_HASHER_H_
#define UNSPOOL_UNWIND_SELF_STACKS_TRACE_HASHER_H_

#include <cstdint>
#include <utility>

#include "base/hash.h"
#include "unwind/frame.h"

namespace unspool {

class TraceHasher {
 public:
  TraceHasher() = default;
  // Field by field, for the same reason as CachedWalk::Copy.
  // NOLINTNEXTLINE(modernize-use-equals-default)
  TraceHasher(const TraceHasher& other)
      : count_(other.count_),
        offered_(other.offered_),
        older_(other.older_),
        newer_(other.newer_) {}
  // NOLINTNEXTLINE(cert-oop54-cpp,bugprone-unhandled-self-assignment)
  TraceHasher& operator=(const TraceHasher& other) {
    count_ = other.count_;
    offered_ = other.offered_;
    older_ = other.older_;
    newer_ = other.newer_;
    return *this;
  }

  uint64_t hash() const { return Mix(older_) ^ newer_; }

  friend void Store(TraceHasher& hasher, const CompactFrame& frame,
                    unspool_method /*method*/) {
    hasher.offered_ = frame.pc;
  }
  // Two chains take turns, since each multiplication waits for the one before.
  void operator++() {
    older_ = std::exchange(newer_, Mix(older_ ^ offered_));
    ++count_;
  }
  TraceHasher operator+(int64_t frames) const {
    TraceHasher end;
    end.count_ = count_ + frames;
    return end;
  }
  int64_t operator-(const TraceHasher& start) const {
    return count_ - start.count_;
  }
  bool operator==(const TraceHasher& other) const {
    return count_ == other.count_;
  }

 private:
  static uint64_t Mix(uint64_t word) {
    const __uint128_t product = __uint128_t{word} * kGoldenRatio;
    return static_cast<uint64_t>(product >> 64 ^ product);
  }

  int64_t count_ = 0;
  uint64_t offered_ = 0;
  uint64_t older_ = kGoldenRatio;
  uint64_t newer_ = ~kGoldenRatio;
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_STACKS_TRACE_HASHER_H_
