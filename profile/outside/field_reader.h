// Takes fields off the front of bytes that may be anything.
#ifndef UNSPOOL_PROFILE_OUTSIDE_FIELD_READER_H_
#define UNSPOOL_PROFILE_OUTSIDE_FIELD_READER_H_

#include <cstdint>
#include <cstring>
#include <string_view>

namespace unspool::profile {

// Past the end, it gives zeros and empty strings.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  bool has_failed() const { return has_failed_; }
  std::string_view rest() const { return rest_; }

  std::string_view Bytes(uint64_t count, uint64_t size = 1) {
    has_failed_ |= count > rest_.size() / size;
    if (has_failed_) return rest_ = {};
    const std::string_view taken = rest_.substr(0, count * size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename T = uint64_t>
  T Read() {
    T value = {};
    Bytes(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  uint64_t ReadIf(bool is_there) { return is_there ? Read() : 0; }

 private:
  std::string_view rest_;
  bool has_failed_ = false;
};

inline std::string_view UpToNul(std::string_view text) {
  return text.substr(0, text.find('\0'));
}

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_FIELD_READER_H_
