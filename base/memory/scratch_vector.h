// A growable array for the code that builds tables.
#ifndef UNSPOOL_BASE_MEMORY_SCRATCH_VECTOR_H_
#define UNSPOOL_BASE_MEMORY_SCRATCH_VECTOR_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "base/address_range.h"
#include "base/syscall.h"

namespace unspool {

// The kernel orders two threads' uses of one address, but ThreadSanitizer does
// not see raw system calls. Each of these pairs with all earlier ones.
inline void NoteRemapping() {
  static constinit std::atomic<uint32_t> count = 0;
  count.fetch_add(1, std::memory_order_acq_rel);
}

// Small contents stay in the object and large ones get pages of their own. It
// avoids malloc because an allocator may be the caller, and it returns its
// memory to the system. ok() stays false once anything did not fit, so check it
// at the end.
template <typename T, size_t kInlineBytes = 512>
class ScratchVector {
 public:
  static_assert(std::is_trivially_copyable_v<T>);

  ScratchVector() = default;
  ~ScratchVector() {
    if (!mapped()) return;
    NoteRemapping();
    Syscall(SYS_munmap, data_, capacity_bytes_);
  }
  ScratchVector(const ScratchVector&) = delete;
  ScratchVector& operator=(const ScratchVector&) = delete;

  bool ok() const { return ok_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }
  T& back() { return data_[size_ - 1]; }
  std::span<const uint8_t> bytes() const {
    return {reinterpret_cast<const uint8_t*>(data_), size_ * sizeof(T)};
  }

  void Append(const T& value) {
    if (Resize(size_ + 1)) back() = value;
  }
  void Append(std::span<const T> values) {
    if (!values.empty() && Resize(size_ + values.size())) {
      std::memcpy(end() - values.size(), values.data(), values.size_bytes());
    }
  }

  // New elements are not initialised.
  bool Resize(size_t size) {
    if (size > capacity_bytes_ / sizeof(T) && !Grow(size)) [[unlikely]] {
      ok_ = false;
      return false;
    }
    size_ = size;
    return true;
  }

 private:
  static constexpr size_t kGranule = 64 << 10;
  static constexpr size_t kMaxBytes = size_t{1} << 40;

  bool mapped() const { return capacity_bytes_ > kInlineBytes; }

  bool Grow(size_t size) {
    if (size > kMaxBytes / sizeof(T)) return false;
    const size_t bytes =
        AlignUp(std::max(size * sizeof(T), 2 * capacity_bytes_), kGranule);
    void* grown = nullptr;
    if (mapped()) {
      NoteRemapping();
      const int64_t moved =
          Syscall(SYS_mremap, data_, capacity_bytes_, bytes, MREMAP_MAYMOVE);
      NoteRemapping();
      if (moved > 0) grown = reinterpret_cast<void*>(moved);
    } else {
      // The caller will fill a large request, and populating it in one call is
      // cheaper than a fault for each page.
      grown = MapPages(bytes, bytes > kGranule ? MAP_POPULATE : 0);
      NoteRemapping();
      if (grown != nullptr) std::memcpy(grown, data_, size_ * sizeof(T));
    }
    if (grown == nullptr) return false;
    data_ = static_cast<T*>(grown);
    capacity_bytes_ = bytes;
    return true;
  }

  alignas(T) uint8_t inline_[kInlineBytes];
  T* data_ = reinterpret_cast<T*>(inline_);
  size_t size_ = 0;
  size_t capacity_bytes_ = kInlineBytes;
  bool ok_ = true;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_MEMORY_SCRATCH_VECTOR_H_
