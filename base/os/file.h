// An open descriptor, which the destructor closes. Signal-safe.
#ifndef UNSPOOL_BASE_OS_FILE_H_
#define UNSPOOL_BASE_OS_FILE_H_

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "base/address_range.h"

namespace unspool {

// Reads with pread: a mapping would raise SIGBUS if the file were cut short.
class File {
 public:
  File() = default;
  ~File() { Close(); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  // Returns 0 or an errno value. Only the kernel reads `path`, so it may be a
  // wild pointer. Does not block on a FIFO, and does not follow a last symbolic
  // link if `extra_flags` has O_NOFOLLOW. O_CREAT makes a private file.
  int Open(const char* path, int extra_flags = 0);
  void Close();

  // Makes every Open ask `gate` first, and fail with the errno value that it
  // returns unless that is 0. The sampler uses it to keep captures from taking
  // a descriptor number of the program's.
  static void SetGate(int (*gate)());

  // Takes over a descriptor that is open already.
  void Adopt(int descriptor) {
    Close();
    descriptor_ = descriptor;
  }

  int descriptor() const { return descriptor_; }

  // The offsets that it has now.
  AddressRange extent() const;

  // Reads all `size` bytes, or returns false.
  bool Read(uint64_t offset, void* out, size_t size) const;

 private:
  int descriptor_ = -1;
};

// Whether a failure to open says nothing about the file, so is worth a retry.
inline bool IsShortage(int error) {
  return error == EMFILE || error == ENFILE || error == ENOMEM;
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_FILE_H_
