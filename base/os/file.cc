#include "base/os/file.h"

#include <fcntl.h>

#include <atomic>

#include "base/syscall.h"

namespace unspool {
namespace {

std::atomic<int (*)()> open_gate = nullptr;

}  // namespace

void File::SetGate(int (*gate)()) { open_gate = gate; }

int File::Open(const char* path, int extra_flags) {
  Close();
  if (const auto gate = open_gate.load()) {
    if (const int error = gate()) return error;
  }
  const int64_t result =
      Syscall(SYS_openat, AT_FDCWD, path,
              O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | extra_flags,
              S_IRUSR | S_IWUSR);
  if (result < 0) return static_cast<int>(-result);
  descriptor_ = static_cast<int>(result);
  return 0;
}

void File::Close() {
  if (descriptor_ >= 0) Syscall(SYS_close, descriptor_);
  descriptor_ = -1;
}

AddressRange File::extent() const {
  const int64_t size = Syscall(SYS_lseek, descriptor_, 0, SEEK_END);
  return {0, size < 0 ? 0 : static_cast<uint64_t>(size)};
}

bool File::Read(uint64_t offset, void* out, size_t size) const {
  for (size_t done = 0; done < size;) {
    const int64_t count =
        Syscall(SYS_pread64, descriptor_, static_cast<uint8_t*>(out) + done,
                size - done, offset + done);
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace unspool
