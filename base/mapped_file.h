// Which file is mapped at an address, by the kernel's account. Signal-safe.
#ifndef UNSPOOL_BASE_MAPPED_FILE_H_
#define UNSPOOL_BASE_MAPPED_FILE_H_

#include <sys/stat.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace unspool {

// A path that leads to the very file that is mapped at `address`, followed by a
// NUL in `storage`. Empty if the file has been deleted or replaced, unless it
// is the program. Needs /proc and a descriptor.
std::string_view PathOfMappedFile(uint64_t address, std::span<char> storage);

// The program's link in /proc, which other processes can follow too.
std::string_view PathOfProgramLink(std::span<char> storage);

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

#endif  // UNSPOOL_BASE_MAPPED_FILE_H_
