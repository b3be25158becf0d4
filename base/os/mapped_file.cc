#include "base/os/mapped_file.h"

#include <fcntl.h>

#include <climits>

#include "base/hash.h"
#include "base/os/maps_reader.h"
#include "base/syscall.h"
#include "base/text/text_writer.h"

namespace unspool {
namespace {

bool IsProgram(std::string_view path) {
  char program[PATH_MAX];
  const int64_t size =
      Syscall(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", program,
              sizeof program);
  return size > 0 && path == std::string_view(program, size);
}

// Other processes can follow it too.
std::string_view PathOfProgramLink(std::span<char> storage) {
  // "PID/task/TID", as /proc numbers them. getpid may speak of another
  // namespace.
  char thread[32];
  const int64_t size = Syscall(SYS_readlinkat, AT_FDCWD, "/proc/thread-self",
                               thread, sizeof thread);
  BoundedText path(storage);
  if (size > 0)
    TextWriter(&path)
        .Put("/proc/")
        .Put({thread, static_cast<size_t>(size)})
        .Put("/exe");
  return path.view();
}

}  // namespace

std::string_view PathOfMappedFile(uint64_t address, std::span<char> storage) {
  BoundedText path(storage);
  MapsReader maps;
  while (const auto range = maps.Next()) {
    if (!range->Contains(address)) continue;
    maps.ReadPath(path);
    break;
  }
  if (path.is_cut() || !path.view().starts_with('/')) return {};
  if (!path.view().ends_with(" (deleted)")) return path.view();
  return IsProgram(path.view()) ? PathOfProgramLink(storage) : "";
}

ModulePaths FindModulePaths(uint64_t address, std::string_view loaded_path,
                            bool has_build_id, std::span<char> storage) {
  if (!has_build_id) return {PathOfMappedFile(address, storage), {}};
  // The link also leads to a program that has been deleted or replaced.
  return {loaded_path, PathOfProgramLink(storage)};
}

uint64_t StampOf(const struct stat& status) {
  return HashWords({status.st_dev, status.st_ino,
                    static_cast<uint64_t>(status.st_size),
                    static_cast<uint64_t>(status.st_mtim.tv_sec),
                    static_cast<uint64_t>(status.st_mtim.tv_nsec)});
}

uint64_t StampAt(const char* path) {
  struct stat status = {};
  return Syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0
             ? StampOf(status)
             : 0;
}

}  // namespace unspool
