#include "base/memory/pipe_reader.h"

#include <fcntl.h>

#include "base/memory/checked_memory.h"
#include "base/syscall.h"

namespace unspool {

PipeReader::PipeReader() { Syscall(SYS_pipe2, ends_, O_CLOEXEC | O_NONBLOCK); }

PipeReader::~PipeReader() {
  for (const int end : ends_) {
    if (end >= 0) Syscall(SYS_close, end);
  }
}

bool PipeReader::Read(uint64_t address, void* out, size_t size) const {
  if (ends_[0] < 0) return CheckedReader().Read(address, out, size);
  for (size_t done = 0; done < size;) {
    // Writes as much as fits, or up to the first unreadable page.
    const int64_t written =
        Syscall(SYS_write, ends_[1], address + done, size - done);
    if (written <= 0 ||
        Syscall(SYS_read, ends_[0], static_cast<uint8_t*>(out) + done,
                written) != written) {
      return false;
    }
    done += written;
  }
  return true;
}

}  // namespace unspool
