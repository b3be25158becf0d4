// Bounds-checked access to untrusted bytes. Signal-safe.
//
// Every parser reads through a ByteSource, so the same code serves a loaded
// module, memory that may vanish, a file and a registered copy.
#ifndef UNSPOOL_BASE_MEMORY_BYTE_SOURCE_H_
#define UNSPOOL_BASE_MEMORY_BYTE_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/address_range.h"
#include "base/memory/memory_reader.h"

namespace unspool {

class ByteSource {
 public:
  // Divides the page size, so that a chunk is readable whole or not at all.
  static constexpr size_t kChunkSize = 128;

  // `bytes`, numbered from `address`.
  ByteSource(std::span<const uint8_t> bytes, uint64_t address)
      : range_(AddressRange::Sized(address, bytes.size())),
        window_(bytes.data()),
        window_start_(address),
        window_size_(range_.size()) {}

  // What `reader` gives for the addresses in `range`.
  ByteSource(AddressRange range, MemoryReader reader)
      : range_(range),
        reader_(reader),
        window_(reinterpret_cast<const uint8_t*>(range.start)),
        window_start_(range.start),
        window_size_(reader.in_place() ? range.size() : 0) {}

  // The window may point into the object itself.
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;

  AddressRange range() const { return range_; }

  // Where the bytes of `range` can be loaded for as long as the source lives.
  // Null if they have to be copied.
  const uint8_t* InPlace(AddressRange range) const {
    return reader_.in_place() && !range.empty() &&
                   range_.Contains(range.start, range.size())
               ? window_ + (range.start - window_start_)
               : nullptr;
  }

  bool Read(uint64_t address, void* out, size_t size) {
    const uint64_t offset = address - window_start_;
    if (offset < window_size_ && size <= window_size_ - offset) [[likely]] {
      // A null window is empty.
      // NOLINTNEXTLINE(clang-analyzer-core.N*)
      std::memcpy(out, window_ + offset, size);
      return true;
    }
    return ReadOutsideWindow(address, out, size);
  }
  template <typename T>
  bool Read(uint64_t address, T* out) {
    return Read(address, out, sizeof(T));
  }

  // Reads through this source, which must outlive the reader.
  MemoryReader reader() {
    return {[](const void* self, uint64_t address, void* out, size_t size) {
              return static_cast<ByteSource*>(const_cast<void*>(self))
                  ->Read(address, out, size);
            },
            this};
  }

 private:
  bool ReadOutsideWindow(uint64_t address, void* out, size_t size);

  AddressRange range_;
  MemoryReader reader_ = MemoryReader::InPlace();
  const uint8_t* window_;
  uint64_t window_start_;
  uint64_t window_size_;
  uint8_t chunk_[kChunkSize];
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_MEMORY_BYTE_SOURCE_H_
