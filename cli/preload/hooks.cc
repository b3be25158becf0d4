#include "cli/preload/hooks.h"

#include <unspool/profile.h>

#include <cerrno>

#include "cli/preload/crashes.h"

namespace unspool::preload {
namespace {

[[gnu::constructor]] void OnProcessStart() {
  const int saved_errno = errno;
  StartCrashReports();
  errno = saved_errno;
}

}  // namespace

void OnThreadStart() {
  const int saved_errno = errno;
  PrepareThreadForCrashes();
  unspool_profile_add_thread();
  errno = saved_errno;
}

}  // namespace unspool::preload
