#include "crash/handler/output.h"

#include <poll.h>

#include <cerrno>
#include <cstring>

#include "base/os/clock.h"
#include "base/syscall.h"

namespace unspool::crash {
namespace {

constexpr int64_t kMaxStallMs = 2000;
constexpr int64_t kMaxTotalWaitMs = 15000;

}  // namespace

void Output::append(std::string_view text) {
  for (const char next : text) {
    if (size_ == sizeof buffer_) {
      // Whole lines stay whole among those of other writers.
      const size_t last = std::string_view(buffer_, size_).rfind('\n');
      Write(last == std::string_view::npos ? size_ : last + 1);
    }
    buffer_[size_++] = next;
  }
}

int Output::Flush() {
  Write(size_);
  return error_;
}

void Output::Write(size_t size) {
  for (size_t done = 0; done < size && error_ == 0;) {
    const int64_t start = Milliseconds(CLOCK_MONOTONIC);
    pollfd wanted = {descriptor_, POLLOUT, 0};
    timespec limit = AsTimespec(kMaxStallMs * kMillisecond);
    if (waited_ms_ > kMaxTotalWaitMs ||
        Syscall(SYS_ppoll, &wanted, 1, &limit, nullptr, 0) == 0) {
      error_ = ETIMEDOUT;
      break;
    }
    if (destination_ && !destination_->PrepareWrite()) {
      error_ = EBADF;
      break;
    }
    const int64_t written =
        Syscall(SYS_write, descriptor_, buffer_ + done, size - done);
    waited_ms_ += Milliseconds(CLOCK_MONOTONIC) - start;
    if (written > 0) {
      done += written;
    } else if (written == 0 || written == -EAGAIN || written == -EINTR) {
      ++waited_ms_;
    } else {
      error_ = -written;
    }
  }
  size_ -= size;
  std::memmove(buffer_, buffer_ + size, size_);
}

}  // namespace unspool::crash
