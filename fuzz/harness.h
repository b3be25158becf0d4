// What all fuzz targets share.
#ifndef UNSPOOL_FUZZ_HARNESS_H_
#define UNSPOOL_FUZZ_HARNESS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/address_range.h"

#define FUZZ_CHECK(condition) \
  ((condition) ? void() : ::unspool::fuzz::Fail(__FILE__, __LINE__, #condition))

namespace unspool::fuzz {

using Input = std::span<const uint8_t>;

// Each target defines this.
void Fuzz(Input input);

[[noreturn]] void Fail(const char* file, int line, const char* what);

inline std::string_view AsText(Input input) {
  return {reinterpret_cast<const char*>(input.data()), input.size()};
}

// Fails if its scope takes more steps than `limit`. A step is a comparison of
// integers, so the count is the same on any machine and under any load.
class StepLimit {
 public:
  explicit StepLimit(uint64_t limit, const char* file = __builtin_FILE(),
                     int line = __builtin_LINE());
  ~StepLimit();
  StepLimit(const StepLimit&) = delete;
  StepLimit& operator=(const StepLimit&) = delete;

 private:
  uint64_t start_;
  uint64_t limit_;
  const char* file_;
  int line_;
};

// `bytes` as memory at `address`, in the shape that MemoryReader::From needs.
struct Memory {
  AddressRange range() const {
    return AddressRange::Sized(address, bytes.size());
  }

  bool Read(uint64_t from, void* out, size_t size) const {
    if (!range().Contains(from, size)) return false;
    if (size != 0) std::memcpy(out, bytes.data() + (from - address), size);
    return true;
  }

  Input bytes;
  uint64_t address = 0;
};

// Zeroed pages at a fixed address, so that findings repeat. Their neighbours
// are not mapped.
std::span<uint8_t> MapFixed(AddressRange range);

}  // namespace unspool::fuzz

#endif  // UNSPOOL_FUZZ_HARNESS_H_
