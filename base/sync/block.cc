#include "base/sync/block.h"

#include <algorithm>
#include <bit>

#include "base/address_range.h"
#include "base/auxv.h"
#include "base/syscall.h"

namespace unspool {

// Hands out blocks by size class. Guarded by the writer lock.
class BlockArena {
 public:
  static constexpr size_t kMaxContentSize = size_t{1} << 32;

  Block* Allocate(size_t content_size) {
    const SizeClass size_class = ClassFor(content_size);
    Block*& free_list = free_lists_[size_class.index];
    Block* block = free_list;
    if (block != nullptr) {
      free_list = reinterpret_cast<Block*>(
          __atomic_load_n(block->words(), __ATOMIC_RELAXED));
    } else {
      block = static_cast<Block*>(Carve(size_class.capacity));
      if (block == nullptr) return nullptr;
    }
    bytes_in_use_ += size_class.capacity;
    return block;
  }

  void Free(Block* block) {
    const SizeClass size_class =
        ClassFor(block->size_.load(std::memory_order_relaxed));
    if (size_class.capacity >= kOwnMappingSize) {
      // The first page stays, for the free list's link.
      const uint64_t page_size = AuxiliaryValue(AT_PAGESZ);
      if (size_class.capacity > page_size) {
        Syscall(SYS_madvise, reinterpret_cast<uint64_t>(block) + page_size,
                size_class.capacity - page_size, MADV_DONTNEED);
      }
    }
    Block*& free_list = free_lists_[size_class.index];
    __atomic_store_n(block->words(), reinterpret_cast<uint64_t>(free_list),
                     __ATOMIC_RELAXED);
    free_list = block;
    bytes_in_use_ -= size_class.capacity;
  }

  uint64_t NextStamp() { return ++last_stamp_; }
  size_t bytes_in_use() const { return bytes_in_use_; }

 private:
  static constexpr size_t kMinCapacity = 64;
  static constexpr size_t kOwnMappingSize = 64 << 10;
  static constexpr size_t kSlabSize = 256 << 10;
  static constexpr size_t kClassesPerDoubling = 4;

  struct SizeClass {
    size_t index;
    size_t capacity;
  };

  static SizeClass ClassFor(size_t content_size) {
    const size_t size = std::max(sizeof(Block) + content_size, kMinCapacity);
    const size_t step = std::bit_floor(size) / kClassesPerDoubling;
    const size_t capacity = AlignUp(size, step);
    return {std::countr_zero(step) * kClassesPerDoubling + capacity / step,
            capacity};
  }

  void* Carve(size_t capacity) {
    if (capacity >= kOwnMappingSize) return MapPages(capacity);
    if (slab_.size() < capacity) {
      void* pages = MapPages(kSlabSize);
      if (pages == nullptr) return nullptr;
      slab_ = AddressRange::Sized(reinterpret_cast<uint64_t>(pages), kSlabSize);
    }
    slab_.start += capacity;
    return reinterpret_cast<void*>(slab_.start - capacity);
  }

  Block* free_lists_[std::bit_width(kMaxContentSize) * kClassesPerDoubling] =
      {};
  AddressRange slab_;
  uint64_t last_stamp_ = 0;
  size_t bytes_in_use_ = 0;
};

namespace {
constinit BlockArena arena;
}  // namespace

Block* Block::Create(const WriterLock&,
                     std::initializer_list<std::span<const uint8_t>> parts) {
  size_t size = 0;
  for (const auto part : parts) {
    if (part.size() > BlockArena::kMaxContentSize - size) return nullptr;
    size += AlignUp(part.size(), 8);
  }
  Block* block = arena.Allocate(size);
  if (block == nullptr) return nullptr;

  // Destroy may have run on another thread. See BlockView::intact.
  std::atomic_thread_fence(std::memory_order_release);
  Word* next = block->words();
  for (const auto part : parts) {
    const size_t whole_words_size = AlignDown(part.size(), 8);
    for (size_t done = 0; done < whole_words_size; done += 8) {
      uint64_t word;
      std::memcpy(&word, part.data() + done, 8);
      __atomic_store_n(next++, word, __ATOMIC_RELAXED);
    }
    if (whole_words_size < part.size()) {
      uint64_t word = 0;
      std::memcpy(&word, part.data() + whole_words_size, part.size() % 8);
      __atomic_store_n(next++, word, __ATOMIC_RELAXED);
    }
  }
  block->size_.store(size, std::memory_order_relaxed);
  block->stamp_.store(arena.NextStamp(), std::memory_order_release);
  return block;
}

void Block::Destroy(const WriterLock&, Block* block) {
  block->stamp_.store(0, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_release);
  arena.Free(block);
}

size_t Block::BytesInUse(const WriterLock&) { return arena.bytes_in_use(); }

bool BlockView::Read(uint64_t offset, void* out, size_t size) const {
  if (!AddressRange{0, size_}.Contains(offset, size)) return false;
  for (size_t i = 0; i < size; ++i) {
    static_cast<uint8_t*>(out)[i] = Load<uint8_t>(offset + i);
  }
  return true;
}

}  // namespace unspool
