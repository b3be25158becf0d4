#include "cli/preload/hooks.h"

#include <cerrno>

namespace unspool::preload {
namespace {

[[gnu::constructor]] void OnProcessStart() {
  const int saved_errno = errno;
  errno = saved_errno;
}

}  // namespace

void OnThreadStart() {
  const int saved_errno = errno;
  errno = saved_errno;
}

}  // namespace unspool::preload
