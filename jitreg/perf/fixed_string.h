// A C string that is joined from parts, with no allocation. Signal-safe.
#ifndef UNSPOOL_JITREG_PERF_FIXED_STRING_H_
#define UNSPOOL_JITREG_PERF_FIXED_STRING_H_

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string_view>

namespace unspool::jitreg {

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

#endif  // UNSPOOL_JITREG_PERF_FIXED_STRING_H_
