#include "cli/preload/hooks.h"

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
  errno = saved_errno;
}

}  // namespace unspool::preload
