// Numbers as text, without printf, which may allocate. Signal-safe.
#ifndef UNSPOOL_JITREG_PERF_TEXT_H_
#define UNSPOOL_JITREG_PERF_TEXT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>

namespace unspool::jitreg {

class Digits {
 public:
  // `base` is 10 or 16, and `min_width` at most 20.
  Digits(uint64_t value, unsigned base, size_t min_width = 1) {
    while (value != 0 || size_ < min_width) {
      *(std::end(digits_) - ++size_) = "0123456789abcdef"[value % base];
      value /= base;
    }
  }

  std::string_view view() const { return {std::end(digits_) - size_, size_}; }

 private:
  char digits_[20];
  size_t size_ = 0;
};

// A C string that is joined from parts.
template <size_t kCapacity>
class FixedString {
 public:
  constexpr FixedString() = default;
  FixedString(std::initializer_list<std::string_view> parts) { Append(parts); }

  // What would not fit leaves the string empty for good, so that a cut-off path
  // is never opened.
  void Append(std::initializer_list<std::string_view> parts) {
    for (const std::string_view part : parts) {
      overflowed_ |= part.size() >= kCapacity - size_;
      size_ =
          overflowed_ ? 0 : std::ranges::copy(part, text_ + size_).out - text_;
    }
    text_[size_] = '\0';
  }

  const char* c_str() const { return text_; }
  std::string_view view() const { return {text_, size_}; }

 private:
  char text_[kCapacity] = {};
  size_t size_ = 0;
  bool overflowed_ = false;
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_PERF_TEXT_H_
