// .eh_frame_hdr: where .eh_frame is, and its FDEs sorted by address.
// Signal-safe.
#ifndef UNSPOOL_CFI_SEARCH_TABLE_H_
#define UNSPOOL_CFI_SEARCH_TABLE_H_

#include <cstdint>

#include "base/memory/byte_source.h"

namespace unspool::cfi {

class SearchTable {
 public:
  struct Entry {
    uint64_t code_start;
    uint64_t fde_address;
  };

  // `bytes` is exactly the section, and may be empty.
  explicit SearchTable(ByteSource& bytes);

  // 0 if the header is missing or malformed.
  uint64_t eh_frame_address() const { return eh_frame_address_; }

  // 0 if there is no table that can be searched. Linkers leave it out when they
  // cannot parse some input.
  uint64_t size() const { return size_; }
  Entry operator[](uint64_t index) const;

  // How many entries start at or before `address`.
  uint64_t CountUpTo(uint64_t address) const;

 private:
  uint64_t Field(uint64_t index) const;

  ByteSource& bytes_;
  uint64_t eh_frame_address_ = 0;
  uint64_t entries_ = 0;
  uint64_t size_ = 0;
  uint8_t field_size_ = 0;
  uint8_t encoding_ = 0;
};

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_SEARCH_TABLE_H_
