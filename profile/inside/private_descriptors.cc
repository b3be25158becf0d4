#include "profile/inside/private_descriptors.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/os/clone.h"
#include "base/os/signals.h"

namespace unspool::profile {

bool UnshareDescriptors() {
  // Unlike unshare, close_range leaves the new table empty, so the program's
  // files close when the program closes them.
  return Syscall(SYS_close_range, 0, ~0U, kCloseRangeUnshare) == 0 ||
         Syscall(SYS_unshare, CLONE_FILES) == 0;
}

bool RunOnPrivateThread(void (*function)(void*), void* argument) {
  struct Job {
    void (*function)(void*);
    void* argument;
    bool has_run;
  } job = {function, argument, false};
  // The new thread inherits the mask, and must run none of the handlers.
  const SignalMask mask = SetMask(kAllSignals);
  const int64_t thread = cpu::UnspoolClone(
      CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
          CLONE_SYSVSEM | CLONE_VFORK | CLONE_UNTRACED,
      nullptr,
      [](void* given) {
        Job& own = *static_cast<Job*>(given);
        own.has_run = UnshareDescriptors();
        if (own.has_run) own.function(own.argument);
        return 0;
      },
      &job);
  // While it is listed, the kernel refuses a single-threaded program's unshare.
  constexpr int kMaxYields = 1000;
  for (int i = 0; thread > 0 && i < kMaxYields &&
                  Syscall(SYS_tgkill, ProcessId(), thread, 0) == 0;
       ++i)
    Syscall(SYS_sched_yield);
  SetMask(mask);
  return job.has_run;
}

// The folder has a link for each thread, and two of its own.
bool IsOnlyThread() {
  struct stat folder = {};
  return Syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &folder, 0) ==
             0 &&
         folder.st_nlink == 3;
}

}  // namespace unspool::profile
