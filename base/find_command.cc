#include "base/find_command.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "base/environment.h"
#include "base/syscall.h"
#include "base/text_writer.h"

namespace unspool {
namespace {

bool TryCommand(std::string_view folder, std::string_view rest,
                std::span<char> storage) {
  BoundedText path(storage);
  TextWriter(&path).Put(folder).Put(rest);
  if (folder.starts_with('/') && !path.is_cut() &&
      CheckPath(storage.data(), S_IFREG, X_OK) == 0)
    return true;
  storage[0] = '\0';
  return false;
}

}  // namespace

int CheckPath(const char* path, mode_t type, int access) {
  struct stat status = {};
  if (const int64_t result =
          Syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0))
    return -result;
  if ((status.st_mode & S_IFMT) != type)
    return type == S_IFDIR ? ENOTDIR : EACCES;
  return -Syscall(SYS_faccessat, AT_FDCWD, path, access);
}

void WriteHelperVariable(std::span<char> storage) {
  BoundedText variable(storage);
  TextWriter(&variable)
      .Put(kDebugDirectoriesVariable)
      .Put('=')
      .Put(TrustedVariable(kDebugDirectoriesVariable));
}

void FindCommand(std::span<char> storage) {
  char core[PATH_MAX] = "";
  unspool_location location = {};
  location.size = sizeof location;
  // A string of the core's: the address of a function may be that of a stub.
  unspool_locate(reinterpret_cast<uintptr_t>(unspool_end_name(0)), &location,
                 core, sizeof core);
  const std::string_view core_path = core;
  storage[0] = '\0';
  // What lies around a program that has the core linked in is not ours.
  const size_t name = core_path.rfind("/libunspool.so");
  if (name != std::string_view::npos &&
      TryCommand({core_path.data(), name}, "/../bin/unspool", storage))
    return;
  for (std::string_view rest = TrustedVariable("PATH"); !rest.empty();) {
    const size_t size = std::min(rest.find(':'), rest.size());
    if (TryCommand({rest.data(), size}, "/unspool", storage)) return;
    rest.remove_prefix(std::min(size + 1, rest.size()));
  }
}

}  // namespace unspool
