// A way to fetch bytes: from memory, through the kernel, from a file.
// Signal-safe.
#ifndef UNSPOOL_BASE_MEMORY_MEMORY_READER_H_
#define UNSPOOL_BASE_MEMORY_MEMORY_READER_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace unspool {

class MemoryReader {
 public:
  using Function = bool (*)(const void* context, uint64_t address, void* out,
                            size_t size);

  // Loads directly, so only for memory that is known to be readable.
  static constexpr MemoryReader InPlace() { return {nullptr, nullptr}; }

  // Calls object.Read(address, out, size). `object` must outlive the reader.
  template <typename T>
  static MemoryReader From(const T& object) {
    return {[](const void* context, uint64_t address, void* out, size_t size) {
              return static_cast<const T*>(context)->Read(address, out, size);
            },
            &object};
  }

  constexpr MemoryReader(Function function, const void* context)
      : function_(function), context_(context) {}

  bool in_place() const { return function_ == nullptr; }

  // Copies all `size` bytes, or returns false.
  bool Read(uint64_t address, void* out, size_t size) const {
    if (!in_place()) return function_(context_, address, out, size);
    std::memcpy(out, reinterpret_cast<const void*>(address), size);
    return true;
  }
  template <typename T>
  bool Read(uint64_t address, T* out) const {
    return Read(address, out, sizeof(T));
  }

 private:
  Function function_;
  const void* context_;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_MEMORY_MEMORY_READER_H_
