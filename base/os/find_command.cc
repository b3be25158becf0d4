#include "base/os/find_command.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <optional>

#include "base/environment.h"
#include "base/os/root_directory.h"
#include "base/os/sandbox.h"
#include "base/syscall.h"
#include "base/text/text_writer.h"

namespace unspool {
namespace {

// The root that our own path and PATH refer to.
constinit std::optional<RootDirectory> root_at_start;

[[gnu::constructor(101)]] void RememberRoot() {
  root_at_start = RootDirectory::Current();
}

enum class Place { kBesideLibrary, kOnPath };

// Root often keeps the PATH of the user who became root.
bool IsOpenToOthers(const struct stat& file) {
  return (file.st_mode & S_IWOTH) != 0 ||
         (file.st_uid != 0 && Syscall(SYS_geteuid) == 0);
}

bool TryCommand(std::string_view folder, Place place, std::span<char> storage) {
  BoundedText path(storage);
  TextWriter(&path).Put(folder).Put(
      place == Place::kBesideLibrary ? "/../bin/unspool" : "/unspool");
  struct stat status = {};
  if (folder.starts_with('/') && !path.is_cut() &&
      CheckPath(storage.data(), S_IFREG, X_OK, status) == 0 &&
      (place == Place::kBesideLibrary || !IsOpenToOthers(status)))
    return true;
  storage[0] = '\0';
  return false;
}

}  // namespace

int CheckPath(const char* path, mode_t type, int access, struct stat& status) {
  if (const int64_t result =
          Syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0))
    return -result;
  if ((status.st_mode & S_IFMT) != type)
    return type == S_IFDIR ? ENOTDIR : EACCES;
  const int64_t result = Syscall(SYS_faccessat, AT_FDCWD, path, access);
  // faccessat checks the real user, who may have started a setuid program.
  // faccessat2 is a last resort, since a sandbox may not know it.
  if (result == -EACCES && !IsSandboxed() &&
      Syscall(SYS_faccessat2, AT_FDCWD, path, access, AT_EACCESS) == 0)
    return 0;
  return -result;
}

void WriteHelperVariable(std::span<char> storage) {
  BoundedText variable(storage);
  TextWriter(&variable)
      .Put(kDebugDirectoriesVariable)
      .Put('=')
      .Put(TrustedVariable(kDebugDirectoriesVariable));
}

void FindCommand(std::span<char> storage) {
  storage[0] = '\0';
  if (root_at_start && !root_at_start->IsCurrent()) return;
  char core[PATH_MAX] = "";
  unspool_location location = {};
  location.size = sizeof location;
  // This locates the core by one of its strings, since the address of a
  // function may be that of a PLT stub.
  unspool_locate(reinterpret_cast<uintptr_t>(unspool_end_name(0)), &location,
                 core, sizeof core);
  const std::string_view core_path = core;
  // If the core is linked into the program, the files beside it are not part of
  // unspool's install.
  const size_t name =
      std::min(core_path.rfind("/libunspool.so"),
               core_path.rfind("/unspool/libunspool_preload.so"));
  if (name != std::string_view::npos &&
      TryCommand({core_path.data(), name}, Place::kBesideLibrary, storage))
    return;
  for (std::string_view rest = TrustedVariable("PATH"); !rest.empty();) {
    const size_t size = std::min(rest.find(':'), rest.size());
    if (TryCommand({rest.data(), size}, Place::kOnPath, storage)) return;
    rest.remove_prefix(std::min(size + 1, rest.size()));
  }
}

}  // namespace unspool
