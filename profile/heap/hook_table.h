// What libunspool_heap.so, which stands in front of the allocator, shares with
// the recorder in libunspool_preload.so. The two are always of one release.
#ifndef UNSPOOL_PROFILE_HEAP_HOOK_TABLE_H_
#define UNSPOOL_PROFILE_HEAP_HOOK_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace unspool::profile {

inline constexpr char kHeapLibraryName[] = "libunspool_heap.so";

// Each thread has one. The distance to the next sampled byte is memoryless, so
// it may be reset to all zeros at any time without bias.
struct ByteCountdown {
  // A block counts one byte more than it has, so that empty ones are sampled.
  bool Passes(uint64_t size) {
    if (size >= bytes_left) return false;
    bytes_left -= size + 1;
    return true;
  }

  uint64_t bytes_left;
  bool is_drawn;
};

// For each class of addresses, how many sampled blocks have one. Neighbours
// share a cache line, as they do in the heap.
class BlockFilter {
 public:
  static constexpr size_t kSize = 1 << 15;

  std::atomic<uint8_t>& CountOf(uint64_t address) {
    return counts_[address / 16 % kSize];
  }
  // A block reaches another thread only by the program's own synchronisation.
  bool MayHave(uint64_t address) {
    return CountOf(address).load(std::memory_order_relaxed) != 0;
  }

 private:
  std::atomic<uint8_t> counts_[kSize];
};

struct HeapRecorderCalls {
  // After an allocation that has not passed the countdown. 0 is a failure.
  void (*allocated)(uint64_t address, uint64_t size, ByteCountdown& countdown);
  // As BlockMoveRecord. Returns whether the block may have been sampled.
  bool (*moving)(uint64_t from, uint64_t to);
  // For code that has been loaded at start-up.
  bool (*are_in_one_module)(uint64_t, uint64_t);
};

struct HeapHookTable {
  // Finds the functions that the hooks stand in front of. The preloaded library
  // calls it before any other code runs.
  void (*bind)();
  // Allocates a block as the program would. Returns whether a hook saw it.
  bool (*is_reached)();
  // Of the calling thread.
  void (*reset_countdown)();
  // Null until the recorder has started, which is before any thread has.
  const HeapRecorderCalls* recorder;
  BlockFilter* filter;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_HEAP_HOOK_TABLE_H_
