// Opens files in places where other users can plant things. Signal-safe.
#ifndef UNSPOOL_JITREG_PERF_PERF_FILE_H_
#define UNSPOOL_JITREG_PERF_PERF_FILE_H_

#include <sys/stat.h>
#include <unspool/perf.h>

#include <cerrno>
#include <cstdint>
#include <optional>
#include <span>

#include "base/os/file.h"
#include "base/os/file_identity.h"
#include "jitreg/perf/fixed_string.h"

namespace unspool::jitreg {

struct PerfResult {
  // From an errno value.
  static PerfResult SystemError(int64_t number) {
    return {UNSPOOL_PERF_SYSTEM_ERROR, static_cast<int>(number)};
  }

  bool ok() const { return status == UNSPOOL_PERF_OK; }

  // Keeps the first error.
  void Update(PerfResult next) {
    if (ok()) *this = next;
  }

  // For a public call to return. Only this changes errno.
  unspool_perf_status Publish() const {
    if (status == UNSPOOL_PERF_SYSTEM_ERROR) errno = error_number;
    return status;
  }

  unspool_perf_status status = UNSPOOL_PERF_OK;
  int error_number = 0;
};

// "/tmp/perf-PID.map" and "jit-PID.dump", the only names that perf knows.
FixedString<32> OwnMapPath();
FixedString<32> OwnJitdumpName();

inline constexpr uid_t kAnyOwner = -1;

class PerfFile {
 public:
  // Accepts only a regular file that belongs to this user or to `other_owner`,
  // which may be kAnyOwner. `flags` adds to those for reading.
  PerfResult Open(const char* path, int flags = 0,
                  std::optional<uid_t> other_owner = {});

  const File& file() const { return file_; }
  // As of Open.
  uint64_t size() const { return status_.st_size; }

  FileIdentity identity() const { return FileIdentity::Of(status_); }

  // Whether the contents predate this process. False without /proc.
  bool IsStale() const;

  // Requires O_APPEND. Call it once after Open.
  PerfResult Append(std::span<const uint8_t> bytes) const;

 private:
  File file_;
  struct stat status_ = {};
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_PERF_PERF_FILE_H_
