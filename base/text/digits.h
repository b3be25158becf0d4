// A number as text, without printf, which may allocate. Signal-safe.
#ifndef UNSPOOL_BASE_TEXT_DIGITS_H_
#define UNSPOOL_BASE_TEXT_DIGITS_H_

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace unspool {

class Digits {
 public:
  // `base` is 10 or 16. It pads with zeros, to at most 20 digits.
  Digits(uint64_t value, unsigned base, size_t min_width = 1) {
    while (size_ < sizeof digits_ && (value != 0 || size_ < min_width)) {
      *(std::end(digits_) - ++size_) = "0123456789abcdef"[value % base];
      value /= base;
    }
  }

  std::string_view view() const { return {std::end(digits_) - size_, size_}; }

 private:
  char digits_[20];
  size_t size_ = 0;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_TEXT_DIGITS_H_
