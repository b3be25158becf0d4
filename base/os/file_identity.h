// What a file is known by, whatever its path. Signal-safe.
#ifndef UNSPOOL_BASE_OS_FILE_IDENTITY_H_
#define UNSPOOL_BASE_OS_FILE_IDENTITY_H_

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>

#include "base/syscall.h"

namespace unspool {

struct FileIdentity {
  static FileIdentity Of(const struct stat& status) {
    return {status.st_dev, status.st_ino};
  }

  // All zero if there is no such file.
  static FileIdentity At(const char* path, int directory = AT_FDCWD) {
    struct stat status = {};
    Syscall(SYS_newfstatat, directory, path, &status, 0);
    return Of(status);
  }

  bool operator==(const FileIdentity&) const = default;

  uint64_t device = 0;
  uint64_t inode = 0;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_FILE_IDENTITY_H_
