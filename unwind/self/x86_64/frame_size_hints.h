// Predicts the size of a frameless frame from its return address. Signal-safe.
//
// Each step of a frameless walk waits for the step before: it needs the frame's
// size to load the next return address. rule_cache is too large for the CPU's
// fastest caches, so that wait can be 50 cycles. This table has two bytes an
// entry and no tags. The CPU runs ahead on it, and checks it against rule_cache
// on the side. A wrong hint costs a mispredicted branch, and never a wrong
// frame.
#ifndef UNSPOOL_UNWIND_SELF_X86_64_FRAME_SIZE_HINTS_H_
#define UNSPOOL_UNWIND_SELF_X86_64_FRAME_SIZE_HINTS_H_

#include <atomic>
#include <cstdint>

namespace unspool {

class FrameSizeHints {
 public:
  static void Record(uint64_t return_address, uint64_t size) {
    HintFor(return_address).store(size, std::memory_order_relaxed);
  }

  // Stores `size` in `out`, usually from the hint, so that later loads need not
  // wait for `size`. Fails for a negative size, which no hint equals.
  static bool Early(uint64_t return_address, int64_t size, uint64_t* out) {
    int64_t hint = HintFor(return_address).load(std::memory_order_relaxed);
    // Without the barrier, the compiler would see that the two are equal, and
    // might use either.
    int64_t compared = hint;
    asm("" : "+r"(compared));
    if (compared != size) [[unlikely]] {
      if (size < 0) return false;
      hint = size;
      // Without this barrier, the compiler would work out the entry's address
      // ahead of the load.
      asm volatile("" : "+r"(return_address));
      // Other cores read these lines, so take over an entry only now and then.
      // An address that is in steady use still gets it soon.
      if (++misses_ % 64 == 0) Record(return_address, size);
    }
    *out = hint;
    return true;
  }

 private:
  static std::atomic<uint16_t>& HintFor(uint64_t return_address) {
    // By byte offset: a scaled index makes the load a cycle slower.
    return *reinterpret_cast<std::atomic<uint16_t>*>(
        reinterpret_cast<uint64_t>(hints_) +
        (return_address & (sizeof hints_ - 2)));
  }

  static inline thread_local uint8_t misses_
      [[gnu::tls_model("initial-exec")]] = 0;
  // Larger is slower: it must stay in the first or second level of cache.
  static inline constinit std::atomic<uint16_t> hints_[1 << 14] = {};
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_X86_64_FRAME_SIZE_HINTS_H_
