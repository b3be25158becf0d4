// Memory that a process shares with the collector, so that its samples outlive
// it. Any number of signal handlers write. Signal-safe.
//
// Each record starts with a word that has its size and its type. The type is 0
// until the record is whole. The reader zeroes what it has read.
#ifndef UNSPOOL_PROFILE_INSIDE_RING_H_
#define UNSPOOL_PROFILE_INSIDE_RING_H_

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "base/address_range.h"
#include "base/cpu.h"
#include "base/os/clock.h"
#include "base/syscall.h"
#include "profile/inside/records.h"

namespace unspool::profile {

class Ring {
 public:
  static constexpr size_t kCapacity = 4 << 20;
  static constexpr size_t kMaxRecordSize = kCapacity / 4;

  // Why a lossless ring's writers have stopped early.
  enum Abandonment : uint32_t { kNone, kStalled, kSandboxed };

  struct Counters {
    std::atomic<uint64_t> lost_samples;
    std::atomic<uint64_t> missed_threads;
    // Those that got a timer where a perf event was wanted.
    std::atomic<uint64_t> timer_threads;
    std::atomic<uint32_t> snapshot_requests;
    std::atomic<Abandonment> abandonment;
    std::atomic<bool> is_allocator_hidden;
    std::atomic<bool> is_in_exec;
  };

  // From now on writers wait for room, and ReadRemains can get past one that
  // never finishes. Call it before the first Write.
  void MakeLossless() { is_lossless_ = true; }

  // Calls fill(span) with `size` bytes. Returns false if there is no room.
  template <typename Fill>
  bool Write(RecordType type, size_t size, Fill fill) {
    if (size > kMaxRecordSize) return false;
    std::optional<uint64_t> position = Reserve(size);
    if (!position && is_lossless_) position = AwaitRoom(size);
    if (!position) return false;
    if (is_lossless_) {
      WordAt(*position).store(size, std::memory_order_relaxed);
      // A thread can be killed between any two instructions.
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    fill(std::span<char>(BytesAt(*position), size));
    Commit(*position, type, size);
    return true;
  }

  template <typename Record>
  bool Write(RecordType type, const Record& record) {
    return Write(type, sizeof record, [&](std::span<char> bytes) {
      std::memcpy(bytes.data(), &record, sizeof record);
    });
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
      if (word >> 32 == 0) break;
      const uint32_t size = word;
      if (SpanOf(size) > kCapacity - position % kCapacity) return false;
      visit(static_cast<RecordType>(word >> 32),
            std::string_view(BytesAt(position), size));
      std::memset(BytesAt(position) - kWordSize, 0, SpanOf(size));
      const uint64_t before = std::exchange(position, position + SpanOf(size));
      // Each store takes the cache line from the writers.
      if (before / kChunkSize == position / kChunkSize) continue;
      if (!keeps_pages) FreeChunks(before, position);
      tail_.store(AlignDown(position, kChunkSize), std::memory_order_release);
    }
    if (keeps_pages) tail_.store(position, std::memory_order_release);
    return true;
  }

  // The last read of a lossless ring. It passes over unfinished records, as of
  // threads that were killed by another's exit, and gives no room back.
  template <typename Visitor>
  void ReadRemains(uint64_t position, Visitor visit) {
    const uint64_t end =
        std::min(head_.load(std::memory_order_relaxed), position + kCapacity);
    while (is_lossless_ && position < end) {
      // Pairs with the release in Commit. A writer that has not stored the size
      // has stored nothing, so its room reads as empty records.
      const uint64_t word = WordAt(position).load(std::memory_order_acquire);
      const uint32_t size = word;
      if (SpanOf(size) > kCapacity - position % kCapacity) return;
      if (word >> 32 != 0)
        visit(static_cast<RecordType>(word >> 32),
              std::string_view(BytesAt(position), size));
      position += SpanOf(size);
    }
  }

  // Set by the collector when it reads no more.
  std::atomic<bool>& is_closed() { return is_closed_; }
  Counters& counters() { return counters_; }

 private:
  static constexpr size_t kWordSize = 8;

  static constexpr size_t kChunkSize = 64 << 10;

  std::optional<uint64_t> Reserve(size_t size) {
    constexpr int kMaxAttempts = 1000;
    const uint64_t span = SpanOf(size);
    for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
      // Pairs with the release in Read: the space has been zeroed.
      const uint64_t tail = tail_.load(std::memory_order_acquire);
      uint64_t head = head_.load(std::memory_order_relaxed);
      const uint64_t to_end = kCapacity - head % kCapacity;
      const uint64_t padding = span > to_end ? to_end : 0;
      if (head + padding + span - tail > kCapacity) break;
      if (!head_.compare_exchange_weak(head, head + padding + span,
                                       std::memory_order_relaxed))
        continue;
      if (padding != 0) Commit(head, RecordType::kPadding, padding - kWordSize);
      // On the first lap, a read maps 16 pages with one fault, and a write only
      // one.
      WordAt(head + padding + span).load(std::memory_order_relaxed);
      return head + padding;
    }
    return std::nullopt;
  }

  [[gnu::noinline]] std::optional<uint64_t> AwaitRoom(size_t size) {
    // The collector may be reading a large debug file.
    constexpr int kMaxSeconds = 30;
    std::optional<uint64_t> position;
    const auto is_over = [&] {
      return is_closed_ || counters_.abandonment != kNone ||
             (position = Reserve(size)).has_value();
    };
    // By the second, since the time in which a job is stopped must not count.
    for (int second = 0; second < kMaxSeconds; ++second) {
      if (WaitUntil(1000, is_over)) return position;
    }
    counters_.abandonment = kStalled;
    return std::nullopt;
  }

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
  bool is_lossless_;
  Counters counters_;
  // Older samplers have it here too.
  static_assert(sizeof(Counters) <= 48);
  alignas(64) std::atomic<uint64_t> tail_;
  alignas(64) uint64_t words_[kCapacity / kWordSize];
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_RING_H_
