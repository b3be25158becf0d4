#include "crash/handler/descriptors.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/os/file.h"
#include "base/syscall.h"

namespace unspool::crash {
namespace {

constexpr int kWanted = 8;

bool AreEnoughFree() {
  File files[kWanted];
  return std::ranges::none_of(
      files, [](File& file) { return file.Open("/", O_PATH) == EMFILE; });
}

}  // namespace

void MakeDescriptorsFree(int kept) {
  if (AreEnoughFree()) return;
  rlimit limit = {};
  Syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit);
  const rlimit raised = {limit.rlim_max, limit.rlim_max};
  if (Syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, &raised, nullptr) == 0 &&
      AreEnoughFree())
    return;
  // This thread gets a table of its own, where it can close what it likes. The
  // other threads cannot then write into our files, or take the free numbers.
  for (int descriptor = STDERR_FILENO + 1;
       descriptor <= STDERR_FILENO + 1 + kWanted; ++descriptor) {
    if (descriptor != kept &&
        Syscall(SYS_close_range, descriptor, descriptor, kCloseRangeUnshare) !=
            0 &&
        Syscall(SYS_unshare, CLONE_FILES) == 0) {
      Syscall(SYS_close, descriptor);
    }
  }
}

}  // namespace unspool::crash
