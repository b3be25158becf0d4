// Starts sampling as a program under unspool record is loaded.
#include <cerrno>

#include "base/environment.h"
#include "profile/sampler/session.h"

namespace unspool::profile {
namespace {

[[gnu::constructor]] void StartIfRecorded() {
  const int saved_errno = errno;
  if (const auto config =
          Config::Parse(TrustedVariable(kConfigVariable).data());
      config && StartSession(*config) == 0)
    AddCallingThread();
  errno = saved_errno;
}

}  // namespace
}  // namespace unspool::profile
