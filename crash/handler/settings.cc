#include "crash/handler/settings.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <span>
#include <string_view>

#include "base/environment.h"
#include "base/os/find_command.h"
#include "base/syscall.h"
#include "base/text/frame_line.h"
#include "base/text/text_writer.h"
#include "crash/format/signals.h"

namespace unspool::crash {
namespace {

constexpr uint32_t kKnownFlags = UNSPOOL_CRASH_JSON | UNSPOOL_CRASH_FILES_ONLY |
                                 UNSPOOL_CRASH_NO_OTHER_THREADS |
                                 UNSPOOL_CRASH_NO_HELPER;
constexpr uint32_t kDefaultHelperTimeoutMs = 10000;

// A report may be reading one while the other is written.
constinit Settings versions[2] = {};
std::atomic<const Settings*> installed = nullptr;

// The program may change its directory before it crashes.
int KeepAbsolute(std::string_view path, mode_t type, int access,
                 std::span<char> storage, struct stat& status) {
  if (path.empty()) return ENOENT;
  BoundedText text(storage);
  if (char current[PATH_MAX]; !path.starts_with('/')) {
    if (const int64_t result = Syscall(SYS_getcwd, current, sizeof current);
        result < 0)
      return -result;
    TextWriter(&text).Put(current).Put('/');
  }
  text.append(path);
  return text.is_cut() ? ENAMETOOLONG
                       : CheckPath(storage.data(), type, access, status);
}

bool IsValid(const unspool_crash_options& options) {
  if (options.size < sizeof options) return false;
  const int signal = options.dump_signal;
  // glibc keeps those between the two for itself.
  const bool can_dump =
      signal > 0 && signal <= SIGRTMAX &&
      (signal <= SIGSYS || signal >= SIGRTMIN) &&
      (MaskOf(signal) & (kCrashMask | MaskOf(SIGKILL) | MaskOf(SIGSTOP))) == 0;
  return (options.flags & ~kKnownFlags) == 0 && (signal == 0 || can_dump) &&
         ((options.flags & UNSPOOL_CRASH_FILES_ONLY) == 0 ||
          options.directory != nullptr);
}

}  // namespace

int Settings::Read(const unspool_crash_options* options) {
  static constexpr unspool_crash_options kDefaults = {
      sizeof kDefaults, 0, 0, nullptr, nullptr, 0, 0};
  const unspool_crash_options& given =
      options != nullptr ? *options : kDefaults;
  if (!IsValid(given)) return EINVAL;
  if (given.descriptor != 0) {
    const int64_t mode = Syscall(SYS_fcntl, given.descriptor, F_GETFL);
    if (mode < 0 || (mode & O_ACCMODE) == O_RDONLY) return EBADF;
  }
  flags = given.flags;
  is_full_text = WantsFullText();
  standard_error = Destination::Of(0);
  destination = given.descriptor != 0 ? Destination::Of(given.descriptor)
                                      : standard_error;
  helper_timeout_ms = given.helper_timeout_ms != 0 ? given.helper_timeout_ms
                                                   : kDefaultHelperTimeoutMs;
  directory[0] = helper_path[0] = '\0';
  WriteHelperVariable(helper_variable);

  if (given.directory != nullptr) {
    if (const int error = KeepAbsolute(given.directory, S_IFDIR, W_OK | X_OK,
                                       directory, directory_status))
      return error;
    char parent[PATH_MAX + sizeof "/.."];
    BoundedText text(parent);
    TextWriter(&text).Put(directory).Put("/..");
    directory_parent = FileIdentity::At(parent);
  }
  if (Has(UNSPOOL_CRASH_NO_HELPER)) return 0;
  helper_root = RootDirectory::Current();
  if (given.helper_path != nullptr) {
    return KeepAbsolute(given.helper_path, S_IFREG, X_OK, helper_path,
                        helper_status);
  }
  FindCommand(helper_path);
  if (CheckPath(helper_path, S_IFREG, X_OK, helper_status) != 0)
    helper_path[0] = '\0';
  return 0;
}

// Pairs with the store in Install.
const Settings* InstalledSettings() {
  return installed.load(std::memory_order_acquire);
}

void Install(const Settings& settings) {
  Settings& spare = versions[InstalledSettings() == &versions[0] ? 1 : 0];
  spare = settings;
  installed.store(&spare, std::memory_order_release);
}

}  // namespace unspool::crash
