// The options, checked and copied before any crash. Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_SETTINGS_H_
#define UNSPOOL_CRASH_HANDLER_SETTINGS_H_

#include <sys/stat.h>
#include <unspool/crash.h>

#include <climits>
#include <cstdint>

#include "base/os/file_identity.h"
#include "base/os/root_directory.h"
#include "crash/handler/destination.h"

namespace unspool::crash {

struct Settings {
  // Returns 0 or an errno value. `options` may be null.
  int Read(const unspool_crash_options* options);

  bool Has(uint32_t flag) const { return (flags & flag) != 0; }

  uint32_t flags;
  Destination destination;
  // Where a crash is reported if the descriptor that was given is gone.
  Destination standard_error;
  uint32_t helper_timeout_ms;
  bool is_full_text;
  // Absolute, or empty.
  char directory[PATH_MAX];
  char helper_path[PATH_MAX];
  // What the paths led to when they were checked.
  struct stat directory_status;
  FileIdentity directory_parent;
  struct stat helper_status;
  RootDirectory helper_root;
  // "NAME=value", the helper's whole environment.
  char helper_variable[PATH_MAX];
};

// Those of the last unspool_crash_install, or null.
const Settings* InstalledSettings();

// Not for two threads at once.
void Install(const Settings& settings);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_SETTINGS_H_
