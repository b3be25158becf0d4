#include "crash/handler/destination.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/file.h"
#include "base/os/sandbox.h"
#include "base/syscall.h"
#include "base/text/text_writer.h"
#include "crash/handler/output_lock.h"

namespace unspool::crash {
namespace {

// A terminal, the console or the kernel's log. That leaves out serial ports and
// the master of a pseudo-terminal, where a report would be someone's input.
bool IsDeviceForMessages(dev_t device) {
  constexpr unsigned kKernelLogMinor = 11;
  constexpr unsigned kFirstSerialMinor = 64;
  constexpr unsigned kMasterMinor = 2;
  // As the kernel's new_decode_dev has it. glibc's major and minor are calls.
  const unsigned major = device >> 8 & 0xfff;
  const unsigned minor = (device & 0xff) | (device >> 12 & 0xfff00);
  return major == UNIX98_PTY_SLAVE_MAJOR ||
         (major == TTY_MAJOR && minor < kFirstSerialMinor) ||
         (major == TTYAUX_MAJOR && minor < kMasterMinor) ||
         (major == MEM_MAJOR && minor == kKernelLogMinor);
}

// Whether the file has a record lock, or a NUL near its end, as no log does.
bool HoldsData(int descriptor, const struct stat& status) {
  // This comes first, since closing the file below would drop such a lock.
  flock lock = {F_WRLCK, SEEK_SET, 0, OutputLock::kOffset, 0};
  if (Syscall(SYS_fcntl, descriptor, F_OFD_GETLK, &lock) == 0 &&
      lock.l_type != F_UNLCK)
    return true;
  // The descriptor itself may be for writing only.
  char path[48];
  BoundedText text(path);
  TextWriter(&text).Put("/proc/thread-self/fd/").Decimal(descriptor);
  char tail[512];
  const size_t size = std::min<uint64_t>(status.st_size, sizeof tail);
  File file;
  return file.Open(path) == 0 && file.Read(status.st_size - size, tail, size) &&
         std::find(tail, tail + size, '\0') != tail + size;
}

// A sandbox that the program has entered by itself may kill for getsockname, so
// in one every socket counts as local.
bool IsLocalSocket(int descriptor) {
  sa_family_t family = AF_UNIX;
  socklen_t size = sizeof family;
  if (!HasOwnSandbox()) Syscall(SYS_getsockname, descriptor, &family, &size);
  return family == AF_UNIX;
}

}  // namespace

Destination Destination::Of(int descriptor) {
  Destination made;
  made.is_given_ = descriptor != 0;
  made.descriptor_ = made.is_given_ ? descriptor : STDERR_FILENO;
  const struct stat status = made.Refresh();
  made.is_local_socket_ =
      S_ISSOCK(status.st_mode) && IsLocalSocket(made.descriptor_);
  return made;
}

std::optional<Destination> Destination::Confirm() const {
  Destination now = *this;
  const struct stat status = now.Refresh();
  if ((now.mode_ & O_ACCMODE) == O_RDONLY) return std::nullopt;
  const bool is_fit = now.HasFileOf(*this)
                          ? is_given_ || now.MayBeStandardError(status)
                          : now.MayBeNewLog(status);
  return is_fit ? std::optional(now) : std::nullopt;
}

bool Destination::PrepareWrite() const {
  Destination now = *this;
  const struct stat status = now.Refresh();
  if (!now.HasFileOf(*this)) return false;
  return !S_ISREG(status.st_mode) || IsAtEnd(status) ||
         Syscall(SYS_lseek, descriptor_, 0, SEEK_END) >= 0;
}

struct stat Destination::Refresh() {
  struct stat status = {};
  Syscall(SYS_fstat, descriptor_, &status);
  file_ = FileIdentity::Of(status);
  const int64_t flags = Syscall(SYS_fcntl, descriptor_, F_GETFL);
  mode_ = flags < 0 ? O_RDONLY : flags & (O_ACCMODE | O_APPEND);
  return status;
}

// The mode counts, since a new file may get the inode of a deleted one.
bool Destination::HasFileOf(const Destination& other) const {
  return file_ == other.file_ &&
         (mode_ & O_ACCMODE) == (other.mode_ & O_ACCMODE);
}

// The size was read before the offset, so a concurrent write through the same
// open file cannot make the offset seem short of the end.
bool Destination::IsAtEnd(const struct stat& status) const {
  return (mode_ & O_APPEND) != 0 ||
         Syscall(SYS_lseek, descriptor_, 0, SEEK_CUR) >= status.st_size;
}

// The number may have been reused before the install, or in a parent. inetd
// even makes the client's connection standard error.
bool Destination::MayBeStandardError(const struct stat& status) const {
  if (S_ISSOCK(status.st_mode)) return is_local_socket_;
  if (S_ISREG(status.st_mode) && mode_ == O_RDWR)
    return IsAtEnd(status) && !HoldsData(descriptor_, status);
  return !S_ISBLK(status.st_mode);
}

bool Destination::MayBeNewLog(const struct stat& status) const {
  const bool is_file = S_ISREG(status.st_mode);
  const bool appends = is_file && (mode_ & O_APPEND) != 0;
  // Any file that the program opens is likely to get a free number.
  if (descriptor_ > STDERR_FILENO)
    return appends && !HoldsData(descriptor_, status);
  // A redirection is for children too, and dup2 clears this flag.
  if (Syscall(SYS_fcntl, descriptor_, F_GETFD) == FD_CLOEXEC) return false;
  if (is_file) {
    return (appends || (mode_ == O_WRONLY && IsAtEnd(status))) &&
           !HoldsData(descriptor_, status);
  }
  return S_ISCHR(status.st_mode)
             ? IsDeviceForMessages(status.st_rdev)
             : S_ISFIFO(status.st_mode) && (mode_ & O_ACCMODE) == O_WRONLY;
}

}  // namespace unspool::crash
