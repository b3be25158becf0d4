// Sequential reads from a ByteSource. Signal-safe.
#ifndef UNSPOOL_BASE_MEMORY_BYTE_CURSOR_H_
#define UNSPOOL_BASE_MEMORY_BYTE_CURSOR_H_

#include <cstdint>
#include <cstring>

#include "base/address_range.h"
#include "base/memory/byte_source.h"

namespace unspool {

// A failed read returns 0 and fails all later ones, so that a parser can check
// ok() once after a group of fields.
class ByteCursor {
 public:
  ByteCursor(ByteSource& source, AddressRange range)
      : source_(&source),
        position_(range.start),
        end_(range.end),
        ok_(range.start <= range.end) {
    if (!ok_) Fail();
    if (const uint8_t* bytes = source.InPlace(range)) {
      in_place_end_ = end_;
      in_place_offset_ = reinterpret_cast<uint64_t>(bytes) - position_;
    }
  }

  bool ok() const { return ok_; }
  bool at_end() const { return position_ == end_; }
  uint64_t position() const { return position_; }
  AddressRange rest() const { return {position_, end_}; }

  void Fail() {
    ok_ = false;
    position_ = end_;
  }

  template <typename T>
  T Read() {
    if (position_ >= in_place_end_ || in_place_end_ - position_ < sizeof(T))
        [[unlikely]] {
      return ReadThroughSource<T>();
    }
    T value;
    std::memcpy(&value,
                reinterpret_cast<const void*>(position_ + in_place_offset_),
                sizeof(T));
    position_ += sizeof(T);
    return value;
  }

  // Steps over `size` bytes and returns where they lie.
  AddressRange Skip(uint64_t size) {
    if (size > end_ - position_) {
      Fail();
      return rest();
    }
    position_ += size;
    return {position_ - size, position_};
  }

  uint64_t ReadUleb128() {
    const auto first = Read<uint8_t>();
    return first < 0x80 ? first : FinishLeb128(first, false);
  }
  int64_t ReadSleb128() {
    return static_cast<int64_t>(FinishLeb128(Read<uint8_t>(), true));
  }

 private:
  // Ten bytes hold 64 bits; assemblers may pad a little beyond that.
  static constexpr unsigned kMaxLeb128Bits = 16 * 7;

  template <typename T>
  [[gnu::noinline]] T ReadThroughSource() {
    T value;
    if (end_ - position_ < sizeof(T) || !source_->Read(position_, &value)) {
      Fail();
      return T{};
    }
    position_ += sizeof(T);
    return value;
  }

  // `byte` is the number's first.
  uint64_t FinishLeb128(uint64_t byte, bool is_signed) {
    uint64_t value = 0;
    for (unsigned bits = 0; bits < kMaxLeb128Bits; byte = Read<uint8_t>()) {
      if (bits < 64) value |= (byte & 0x7f) << bits;
      bits += 7;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && bits < 64) {
        value |= UINT64_MAX << bits;
      }
      return value;
    }
    Fail();
    return 0;
  }

  ByteSource* source_;
  uint64_t position_;
  uint64_t end_;
  // Below this, a byte lies at its position plus the offset.
  uint64_t in_place_end_ = 0;
  uint64_t in_place_offset_ = 0;
  bool ok_;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_MEMORY_BYTE_CURSOR_H_
