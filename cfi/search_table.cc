#include "cfi/search_table.h"

#include "base/memory/byte_cursor.h"
#include "cfi/dwarf.h"
#include "cfi/encoded_pointer.h"

namespace unspool::cfi {

SearchTable::SearchTable(ByteSource& bytes) : bytes_(bytes) {
  const PointerBases bases = {.data = bytes.range().start};
  ByteCursor cursor(bytes, bytes.range());
  if (cursor.Read<uint8_t>() != 1) return;
  const auto address_encoding = cursor.Read<uint8_t>();
  const auto size_encoding = cursor.Read<uint8_t>();
  encoding_ = cursor.Read<uint8_t>();
  eh_frame_address_ = ReadEncodedPointer(cursor, address_encoding, bases);

  const uint64_t size = ReadEncodedPointer(cursor, size_encoding, bases);
  entries_ = cursor.position();
  field_size_ = EncodedSize(encoding_);
  if (cursor.ok() && field_size_ != 0 &&
      size <= cursor.rest().size() / field_size_ / 2) {
    size_ = size;
  }
}

uint64_t SearchTable::Field(uint64_t index) const {
  const uint64_t address = entries_ + index * field_size_;
  // What every linker writes.
  if (encoding_ == (kPeDataRelative | kPeSdata4)) [[likely]] {
    int32_t offset = 0;
    return bytes_.Read(address, &offset) ? bytes_.range().start + offset : 0;
  }
  ByteCursor cursor(bytes_, AddressRange::Sized(address, field_size_));
  return ReadEncodedPointer(cursor, encoding_, {.data = bytes_.range().start});
}

SearchTable::Entry SearchTable::operator[](uint64_t index) const {
  return {Field(2 * index), Field(2 * index + 1)};
}

uint64_t SearchTable::CountUpTo(uint64_t address) const {
  uint64_t low = 0;
  uint64_t high = size_;
  while (low < high) {
    const uint64_t middle = low + (high - low) / 2;
    if (Field(2 * middle) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace unspool::cfi
