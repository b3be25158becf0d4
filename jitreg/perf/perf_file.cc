#include "jitreg/perf/perf_file.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <ctime>
#include <optional>

#include "base/auxv.h"
#include "base/os/clock.h"
#include "base/syscall.h"
#include "base/text/digits.h"

namespace unspool::jitreg {
namespace {

unspool_perf_status Judge(const struct stat& file, bool to_write,
                          std::optional<uid_t> other_owner) {
  if (S_ISLNK(file.st_mode)) return UNSPOOL_PERF_IS_LINK;
  if (!S_ISREG(file.st_mode)) return UNSPOOL_PERF_NOT_REGULAR_FILE;
  if (file.st_uid != Syscall(SYS_geteuid) && file.st_uid != other_owner &&
      other_owner != kAnyOwner)
    return UNSPOOL_PERF_WRONG_OWNER;
  if ((file.st_mode & S_IWOTH) != 0) return UNSPOOL_PERF_WORLD_WRITABLE;
  if (to_write && file.st_nlink > 1) return UNSPOOL_PERF_IS_LINK;
  return UNSPOOL_PERF_OK;
}

int64_t MillisecondsIn(const timespec& time) {
  // Clamped, since a file can have any time.
  constexpr int64_t kLimit = int64_t{1} << 48;
  return std::clamp<int64_t>(time.tv_sec, -kLimit, kLimit) * 1000 +
         time.tv_nsec / 1'000'000;
}

std::optional<int64_t> MillisecondsFromBootToStart() {
  File file;
  char buffer[512];
  if (file.Open("/proc/self/stat") != 0) return std::nullopt;
  const int64_t size =
      Syscall(SYS_read, file.descriptor(), buffer, sizeof buffer);

  // The second field is the program's name in parentheses, and may hold any.
  constexpr int kStartTimeField = 22;
  int field = 1;
  uint64_t ticks = 0;
  for (const char next : std::string_view(buffer, std::max<int64_t>(size, 0))) {
    if (next == ')') {
      field = 2;
    } else if (next == ' ') {
      ++field;
    } else if (field == kStartTimeField) {
      ticks = ticks * 10 + (next - '0');
    }
  }
  const uint64_t ticks_per_second = AuxiliaryValue(AT_CLKTCK);
  if (field <= kStartTimeField || ticks_per_second == 0) return std::nullopt;
  return ticks * 1000 / ticks_per_second;
}

}  // namespace

FixedString<32> OwnMapPath() {
  return {"/tmp/perf-", Digits(ProcessId(), 10).view(), ".map"};
}

FixedString<32> OwnJitdumpName() {
  return {"jit-", Digits(ProcessId(), 10).view(), ".dump"};
}

PerfResult PerfFile::Open(const char* path, int flags,
                          std::optional<uid_t> other_owner) {
  const bool to_write = (flags & O_ACCMODE) != O_RDONLY;
  const int error = file_.Open(path, flags | O_NOFOLLOW);
  if (error == 0) {
    const int64_t result = Syscall(SYS_fstat, file_.descriptor(), &status_);
    if (result < 0) return PerfResult::SystemError(-result);
    return {Judge(status_, to_write, other_owner)};
  }
  if (error == ENOENT && !to_write) return {UNSPOOL_PERF_NO_FILE};

  // The file's type and owner give a more useful status than ELOOP, ENXIO or
  // EACCES.
  PerfResult result;
  if (Syscall(SYS_newfstatat, AT_FDCWD, path, &status_, AT_SYMLINK_NOFOLLOW) ==
      0) {
    result.status = Judge(status_, to_write, other_owner);
  }
  result.Update(PerfResult::SystemError(error));
  return result;
}

bool PerfFile::IsStale() const {
  // Files are stamped by a clock that lags up to a tick.
  constexpr int64_t kSlackMilliseconds = 50;
  const std::optional<int64_t> start = MillisecondsFromBootToStart();
  if (!start) return false;
  // In this order, a delay between the two makes the boot seem earlier.
  const int64_t now = Milliseconds(CLOCK_REALTIME);
  const int64_t boot = now - Milliseconds(CLOCK_BOOTTIME);
  return MillisecondsIn(status_.st_mtim) + kSlackMilliseconds < boot + *start;
}

PerfResult PerfFile::Append(std::span<const uint8_t> bytes) const {
  // A write at the limit would kill the process with SIGXFSZ.
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  Syscall(SYS_getrlimit, RLIMIT_FSIZE, &limit);
  if (size() + bytes.size() > limit.rlim_cur) {
    return PerfResult::SystemError(EFBIG);
  }
  while (!bytes.empty()) {
    const int64_t count =
        Syscall(SYS_write, file_.descriptor(), bytes.data(), bytes.size());
    if (count == -EINTR) continue;
    if (count <= 0) return PerfResult::SystemError(count == 0 ? EIO : -count);
    bytes = bytes.subspan(count);
  }
  return {};
}

}  // namespace unspool::jitreg
