// Which file is mapped at an address, by the kernel's account. Signal-safe.
#ifndef UNSPOOL_BASE_OS_MAPPED_FILE_H_
#define UNSPOOL_BASE_OS_MAPPED_FILE_H_

#include <sys/stat.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace unspool {

// A path that leads to the very file that is mapped at `address`, followed by a
// NUL in `storage`. Empty if the file has been deleted or replaced, unless it
// is the program. Needs /proc and a descriptor.
std::string_view PathOfMappedFile(uint64_t address, std::span<char> storage);

// Where the file of a loaded module may be. Each is empty, or followed by a
// NUL.
struct ModulePaths {
  std::string_view first;
  std::string_view second;
};

// For the module that holds `address`, whose path the loader gives as
// `loaded_path`. If it has a build ID, check that before a file is used. If
// not, `first` is that very file, and is empty if none can be trusted.
ModulePaths FindModulePaths(uint64_t address, std::string_view loaded_path,
                            bool has_build_id, std::span<char> storage);

// Whether `path` is such as /proc/self/fd/3, which can lead to a file that has
// no name, and to another file in another process.
inline bool IsLinkInProc(std::string_view path) {
  return path.starts_with("/proc/") || path.starts_with("/dev/fd/");
}

// Tells a file from others, and from itself once it has been written to. It
// stays the same when the file is renamed or deleted.
uint64_t StampOf(const struct stat& status);

// 0 if there is no such file.
uint64_t StampAt(const char* path);

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_MAPPED_FILE_H_
