// Published data that can be freed while captures read it.
//
// Readers may nest, leave by siglongjmp or vanish in fork, so any scheme in
// which they announce themselves can leak or stall for ever. Here they announce
// nothing. A block's address stays mapped, and stays a block of the same
// capacity, for the life of the process; freeing it returns its pages and
// clears its stamp. A reader that is too late therefore reads nonsense but
// never faults, and learns from the stamp that it must drop what it read.
//
// BlockView is signal-safe.
#ifndef UNSPOOL_BASE_SYNC_BLOCK_H_
#define UNSPOOL_BASE_SYNC_BLOCK_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <span>
#include <type_traits>

#include "base/address_range.h"
#include "base/memory/memory_reader.h"
#include "base/sync/writer_lock.h"

namespace unspool {

template <typename T>
std::span<const uint8_t> BytesOf(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

class Block {
 public:
  // Copies the parts into a new block, each at the next multiple of 8 bytes.
  // Returns null if memory runs out.
  static Block* Create(const WriterLock&,
                       std::initializer_list<std::span<const uint8_t>> parts);
  static void Destroy(const WriterLock&, Block* block);

  struct Header {
    uint64_t stamp;
    uint64_t size;
  };

  // Reads the header of a block in another address space. Empty unless the
  // block is in use.
  static std::optional<Header> HeaderAt(MemoryReader memory, uint64_t address) {
    static_assert(sizeof(Header) == sizeof(Block));
    Header header = {};
    if (!memory.Read(address, &header) || header.stamp == 0 ||
        header.size % 8 != 0)
      return std::nullopt;
    return header;
  }

  // The capacity of all blocks that are in use.
  static size_t BytesInUse(const WriterLock&);

  // Only the lock's holder changes or frees a block, so it may read in place.
  std::span<const uint8_t> contents(const WriterLock&) const {
    return {reinterpret_cast<const uint8_t*>(this + 1),
            size_.load(std::memory_order_relaxed)};
  }

  // Changes one aligned word in place. Pairs with BlockView::LoadLatest.
  void Store(const WriterLock&, size_t offset, uint64_t value) {
    __atomic_store_n(words() + offset / 8, value, __ATOMIC_RELEASE);
  }

 private:
  friend class BlockView;
  friend class BlockArena;

  // The contents follow the header. All access to them is atomic, since a late
  // reader may overlap with the block's next use.
  using Word [[gnu::may_alias]] = uint64_t;
  Word* words() { return reinterpret_cast<Word*>(this + 1); }

  // 0 while free. Otherwise unique, and higher for younger blocks.
  std::atomic<uint64_t> stamp_;
  std::atomic<uint64_t> size_;
};

// One attempt to read a block. Nothing that it returns can be trusted, and no
// pointer in it followed, until intact() has been true after the read.
class BlockView {
 public:
  BlockView() = default;
  explicit BlockView(const Block* block)
      : block_(block),
        // Pairs with the release in Create.
        stamp_(block->stamp_.load(std::memory_order_acquire)),
        size_(block->size_.load(std::memory_order_relaxed)) {}

  const Block* block() const { return block_; }
  uint64_t stamp() const { return stamp_; }
  size_t size() const { return size_; }

  // Whether the block has been alive ever since the view was made.
  bool intact() const {
    // Pairs with the fence in Destroy: a read that saw later contents implies
    // that the cleared stamp is seen here.
    std::atomic_thread_fence(std::memory_order_acquire);
    return stamp_ != 0 &&
           block_->stamp_.load(std::memory_order_relaxed) == stamp_;
  }

  // An aligned integer, or 0 if it lies outside the block.
  template <typename T>
  T Load(size_t offset) const {
    return LoadOrdered<T, __ATOMIC_RELAXED>(offset);
  }
  uint64_t LoadLatest(size_t offset) const {
    return LoadOrdered<uint64_t, __ATOMIC_ACQUIRE>(offset);
  }

  // An aligned struct that is a whole number of words; zeroed if it lies
  // outside.
  template <typename T>
  void LoadStruct(size_t offset, T* out) const {
    static_assert(sizeof(T) % 8 == 0 && std::is_trivially_copyable_v<T>);
    const bool inside =
        offset % 8 == 0 && AddressRange{0, size_}.Contains(offset, sizeof(T));
    for (size_t i = 0; i < sizeof(T); i += 8) {
      const auto word =
          inside ? LoadInside<uint64_t, __ATOMIC_RELAXED>(offset + i) : 0;
      std::memcpy(reinterpret_cast<uint8_t*>(out) + i, &word, 8);
    }
  }
  template <typename T>
  T LoadStruct(size_t offset) const {
    T value;
    LoadStruct(offset, &value);
    return value;
  }

  // Any bytes. This is the shape that MemoryReader::From needs.
  bool Read(uint64_t offset, void* out, size_t size) const;

 private:
  template <typename T, int kOrder>
  T LoadOrdered(size_t offset) const {
    // Sizes are multiples of 8, so an aligned start inside implies an end
    // inside.
    if (offset >= size_ || offset % sizeof(T) != 0) [[unlikely]] {
      return 0;
    }
    return LoadInside<T, kOrder>(offset);
  }

  template <typename T, int kOrder>
  T LoadInside(size_t offset) const {
    using Aliasing [[gnu::may_alias]] = T;
    const auto* bytes = reinterpret_cast<const uint8_t*>(block_ + 1);
    return __atomic_load_n(reinterpret_cast<const Aliasing*>(bytes + offset),
                           kOrder);
  }

  const Block* block_ = nullptr;
  uint64_t stamp_ = 0;
  size_t size_ = 0;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_SYNC_BLOCK_H_
