// The contents of a section, copied or mapped.
#ifndef UNSPOOL_SYMBOLIZE_BYTES_H_
#define UNSPOOL_SYMBOLIZE_BYTES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "symbolize/budget.h"
#include "symbolize/status.h"

namespace unspool::symbolize {

class Bytes {
 public:
  Bytes() = default;

  // Not initialised, but for some zeros after the end.
  static StatusOr<Bytes> Allocate(Budget& budget, uint64_t size);

  // Read-only. The kernel can drop these pages, so they are not charged.
  static StatusOr<Bytes> Map(int descriptor, uint64_t offset, uint64_t size);

  uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  std::span<uint8_t> span() const { return {data_, size_}; }
  std::string_view view() const {
    return {reinterpret_cast<const char*>(data_), size_};
  }

  // Up to the next NUL. Empty if `offset` lies outside.
  std::string_view StringAt(uint64_t offset) const;

 private:
  std::shared_ptr<void> owner_;
  uint8_t* data_ = nullptr;
  size_t size_ = 0;
  Charge charge_;
};

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_BYTES_H_
