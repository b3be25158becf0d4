// Zeroed memory for a cache, mapped when it is first needed and never unmapped.
// Signal-safe.
//
// Untouched .bss is not free: it counts against RLIMIT_AS, and mlockall makes
// it resident. Most processes that load the library never capture.
#ifndef UNSPOOL_BASE_MEMORY_LAZY_MAPPING_H_
#define UNSPOOL_BASE_MEMORY_LAZY_MAPPING_H_

#include <atomic>
#include <cstddef>

namespace unspool {

// Whether a capture may call mmap. A seccomp sandbox may kill for that.
bool CaptureMayMap();

// Returns what `slot` holds afterwards, which is null if mmap failed.
void* MapOnce(std::atomic<void*>& slot, size_t size);

// All zeros must be a valid T. Its user must also work without it.
template <typename T>
class LazyMapping {
 public:
  // Null if it has not been mapped yet. Sequentially consistent, as is the
  // store in MapOnce.
  T* IfMapped() const { return static_cast<T*>(pages_.load()); }

  // For captures. Null in a sandbox, or if mmap fails.
  T* MapIfAllowed() {
    if (T* const mapped = IfMapped()) [[likely]]
      return mapped;
    return CaptureMayMap() ? Map() : nullptr;
  }

  // For calls that need mmap anyway. Null if it fails.
  T* Map() { return static_cast<T*>(MapOnce(pages_, sizeof(T))); }

 private:
  std::atomic<void*> pages_ = nullptr;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_MEMORY_LAZY_MAPPING_H_
