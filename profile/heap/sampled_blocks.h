// The addresses of the sampled blocks that are live, so that only their frees
// are recorded. Signal-safe, and never waits.
//
// When it runs out of room it errs on the safe side: it takes every address of
// that class for a sampled one, and the collector ignores those that are not.
#ifndef UNSPOOL_PROFILE_HEAP_SAMPLED_BLOCKS_H_
#define UNSPOOL_PROFILE_HEAP_SAMPLED_BLOCKS_H_

#include <atomic>
#include <cstdint>
#include <span>

#include "base/hash.h"
#include "profile/heap/hook_table.h"

namespace unspool::profile {

// All zeros is an empty one. A block belongs to one thread at a time, so
// nothing here orders other memory.
class SampledBlocks {
 public:
  static void AddAll(BlockFilter& filter) {
    for (uint64_t index = 0; index < BlockFilter::kSize; ++index)
      filter.CountOf(index * 16).store(kAll, kRelaxed);
  }

  void Add(uint64_t address, BlockFilter& filter) {
    std::atomic<uint8_t>& count = filter.CountOf(address);
    if (count.load(kRelaxed) == kAll) return;
    if (Replace(address, 0, address)) {
      Change(count, 1);
    } else {
      count.store(kAll, kRelaxed);
    }
  }

  // Returns whether it may have been there.
  bool Remove(uint64_t address, BlockFilter& filter) {
    std::atomic<uint8_t>& count = filter.CountOf(address);
    if (count.load(kRelaxed) == kAll) return true;
    if (!Replace(address, address, 0)) return false;
    Change(count, -1);
    return true;
  }

 private:
  static constexpr uint8_t kAll = UINT8_MAX;
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  // kAll stays. The loop repeats only when another thread has got on.
  static void Change(std::atomic<uint8_t>& count, int by) {
    uint8_t seen = count.load(kRelaxed);
    while (seen != kAll &&
           !count.compare_exchange_weak(seen, seen + by, kRelaxed)) {
    }
  }

  bool Replace(uint64_t address, uint64_t from, uint64_t to) {
    for (std::atomic<uint64_t>& slot :
         buckets_[HashWords({address}) % std::size(buckets_)]) {
      if (uint64_t expected = from;
          slot.load(kRelaxed) == from &&
          slot.compare_exchange_strong(expected, to, kRelaxed))
        return true;
    }
    return false;
  }

  // Each is a cache line.
  std::atomic<uint64_t> buckets_[4096][8];
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_HEAP_SAMPLED_BLOCKS_H_
