// Memory that a process shares with the collector, so that its samples outlive
// it. Any number of signal handlers write, and never wait. Signal-safe.
//
// Each record starts with a word that is 0 until the record is whole. The
// reader zeroes what it has read.
#ifndef UNSPOOL_PROFILE_INSIDE_RING_H_
#define UNSPOOL_PROFILE_INSIDE_RING_H_

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "base/address_range.h"
#include "base/cpu.h"
#include "base/syscall.h"
#include "profile/inside/records.h"

namespace unspool::profile {

class Ring {
 public:
  static constexpr size_t kCapacity = 4 << 20;
  static constexpr size_t kMaxRecordSize = kCapacity / 4;

  struct Counters {
    std::atomic<uint64_t> lost_samples;
    std::atomic<uint64_t> missed_threads;
    // Those that got a timer where a perf event was wanted.
    std::atomic<uint64_t> timer_threads;
  };

  // Calls fill(span) with `size` bytes. Returns false if there is no room.
  template <typename Fill>
  bool Write(RecordType type, size_t size, Fill fill) {
    constexpr int kMaxAttempts = 1000;
    const uint64_t span = SpanOf(size);
    for (int attempt = 0; attempt < kMaxAttempts && size <= kMaxRecordSize;
         ++attempt) {
      // Pairs with the release in Read: the space has been zeroed.
      const uint64_t tail = tail_.load(std::memory_order_acquire);
      uint64_t head = head_.load(std::memory_order_relaxed);
      const uint64_t to_end = kCapacity - head % kCapacity;
      const uint64_t padding = span > to_end ? to_end : 0;
      if (head + padding + span - tail > kCapacity) return false;
      if (!head_.compare_exchange_weak(head, head + padding + span,
                                       std::memory_order_relaxed))
        continue;
      if (padding != 0) Commit(head, RecordType::kPadding, padding - kWordSize);
      // On the first lap, a read maps 16 pages with one fault, and a write only
      // one.
      WordAt(head + padding + span).load(std::memory_order_relaxed);
      fill(std::span<char>(BytesAt(head + padding), size));
      Commit(head + padding, type, size);
      return true;
    }
    return false;
  }

  // Calls visit(type, bytes) for each whole record, in order. The program can
  // write over the ring, so the bytes may be anything, and may change. Returns
  // false once the ring makes no sense. Unless it `keeps_pages`, which must be
  // the same each time, what has been read takes no memory, and writers pay for
  // a page fault now and then.
  template <typename Visitor>
  bool Read(uint64_t& position, Visitor visit, bool keeps_pages = true) {
    for (const uint64_t start = position; position - start < kCapacity;) {
      // Pairs with the release in Commit.
      const uint64_t word = WordAt(position).load(std::memory_order_acquire);
      if (word == 0) break;
      const uint32_t size = word;
      if (SpanOf(size) > kCapacity - position % kCapacity) return false;
      visit(static_cast<RecordType>(word >> 32),
            std::string_view(BytesAt(position), size));
      std::memset(BytesAt(position) - kWordSize, 0, SpanOf(size));
      const uint64_t before = std::exchange(position, position + SpanOf(size));
      if (!keeps_pages) FreeChunks(before, position);
      tail_.store(keeps_pages ? position : AlignDown(position, kChunkSize),
                  std::memory_order_release);
    }
    return true;
  }

  // Set by the collector when it reads no more.
  std::atomic<bool>& is_closed() { return is_closed_; }
  Counters& counters() { return counters_; }

 private:
  static constexpr size_t kWordSize = 8;

  static constexpr size_t kChunkSize = 64 << 10;

  // Those that end between the two. The pages that two chunks share stay.
  void FreeChunks(uint64_t from, uint64_t to) {
    for (uint64_t chunk = AlignDown(from, kChunkSize); chunk + kChunkSize <= to;
         chunk += kChunkSize) {
      const auto start =
          reinterpret_cast<uint64_t>(&words_[chunk % kCapacity / kWordSize]);
      Syscall(SYS_madvise, AlignUp(start, cpu::kMinPageSize),
              kChunkSize - cpu::kMinPageSize, MADV_REMOVE);
    }
  }

  static uint64_t SpanOf(uint64_t size) {
    return kWordSize + AlignUp(size, kWordSize);
  }

  std::atomic_ref<uint64_t> WordAt(uint64_t position) {
    return std::atomic_ref(words_[position % kCapacity / kWordSize]);
  }
  char* BytesAt(uint64_t position) {
    return reinterpret_cast<char*>(words_) +
           position % kCapacity / kWordSize * kWordSize + kWordSize;
  }

  void Commit(uint64_t position, RecordType type, uint64_t size) {
    WordAt(position).store(uint64_t{static_cast<uint32_t>(type)} << 32 | size,
                           std::memory_order_release);
  }

  // It is never constructed: zeroed pages are a valid empty ring.
  std::atomic<uint64_t> head_;
  std::atomic<bool> is_closed_;
  Counters counters_;
  alignas(64) std::atomic<uint64_t> tail_;
  alignas(64) uint64_t words_[kCapacity / kWordSize];
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_RING_H_
