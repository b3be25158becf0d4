// Keeps the accounts of one process's sampled blocks. Its memory grows with the
// stacks and the live blocks.
#ifndef UNSPOOL_PROFILE_COLLECT_HEAP_LEDGER_H_
#define UNSPOOL_PROFILE_COLLECT_HEAP_LEDGER_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "profile/profile.h"

namespace unspool::profile {

// The sample types of a heap profile, in order.
enum HeapValue : uint8_t {
  kAllocObjects,
  kAllocSpace,
  kInuseObjects,
  kInuseSpace,
  kPeakSpace
};

// With no samples. `interval` is the mean number of bytes between two.
Profile BlankHeapProfile(uint64_t interval);

// A stack is a small number here.
class HeapLedger {
 public:
  explicit HeapLedger(uint64_t interval) : interval_(interval) {}

  void Allocate(uint64_t address, uint64_t size, uint32_t stack);
  // As BlockMoveRecord.
  void Move(uint64_t from, uint64_t to);
  // As exec does.
  void FreeAll();
  // Forgets all that has happened.
  void Clear() { *this = HeapLedger(interval_); }

  uint64_t SampleCountOf(uint32_t stack) const;
  // By HeapValue. They are estimates of the whole, unless the interval is 1.
  std::vector<int64_t> ValuesOf(uint32_t stack) const;

 private:
  struct Block {
    uint64_t size;
    uint32_t stack;
  };

  struct Account {
    uint64_t sample_count = 0;
    double objects = 0;
    double live_objects = 0;
    int64_t bytes = 0;
    int64_t live_bytes = 0;
    // What was live at that peak. If the peak has been passed since, nothing
    // has changed here in between.
    int64_t peak_bytes = 0;
    uint64_t peak_number = 0;
  };

  // How many blocks of that size a sampled one stands for.
  double ScaleOf(uint64_t size) const;
  void ChangeLive(const Block& block, int sign);
  std::pair<uint64_t, Block>& YoungSlotOf(uint64_t address);
  void Put(uint64_t address, const Block& block);

  uint64_t interval_;
  // Most blocks die young, and never reach the table, which misses the caches.
  // The address of an empty slot is 0.
  std::vector<std::pair<uint64_t, Block>> young_{4096};
  absl::flat_hash_map<uint64_t, Block> old_;
  std::vector<Account> accounts_;
  int64_t bytes_ = 0;
  int64_t live_bytes_ = 0;
  int64_t peak_bytes_ = 0;
  // How often a new peak has been reached.
  uint64_t peak_number_ = 0;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_HEAP_LEDGER_H_
