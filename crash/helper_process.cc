#include "crash/helper_process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/clock.h"
#include "base/signals.h"
#include "crash/helper_protocol.h"

namespace unspool::crash {
namespace {

struct Launch {
  const Settings& settings;
  int input;
  int output;
  // The child shares our memory until it has exec'ed.
  int error;
};

__attribute__((no_sanitize("address"))) int StartHelper(void* argument) {
  Launch& launch = *static_cast<Launch*>(argument);
  Syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  Syscall(SYS_dup3, launch.input, STDIN_FILENO, 0);
  Syscall(SYS_dup3, launch.output, STDOUT_FILENO, 0);
  // It must not hold the program's sockets and locks, nor speak on its stderr.
  if (Syscall(SYS_close_range, STDERR_FILENO, ~0U, 0) != 0) {
    for (int descriptor = STDERR_FILENO; descriptor < 1024; ++descriptor)
      Syscall(SYS_close, descriptor);
  }
  Syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY);
  const char* arguments[] = {"unspool", kHelperSubcommand, nullptr};
  const char* variables[] = {launch.settings.helper_variable, nullptr};
  launch.error =
      -Syscall(SYS_execve, launch.settings.helper_path, arguments, variables);
  return 127;
}

// Clear of the standard descriptors, which may be closed.
int OpenMemoryFile(File& file) {
  const int64_t made = Syscall(SYS_memfd_create, "unspool", MFD_CLOEXEC);
  if (made < 0) return -made;
  file.Adopt(made);
  if (made > STDERR_FILENO) return 0;
  const int64_t moved =
      Syscall(SYS_fcntl, made, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (moved < 0) return -moved;
  file.Adopt(moved);
  return 0;
}

}  // namespace

int HelperProcess::OpenFiles() {
  const int error = OpenMemoryFile(input_);
  return error != 0 ? error : OpenMemoryFile(output_);
}

int HelperProcess::Run(const Settings& settings) {
  Syscall(SYS_lseek, input_.descriptor(), 0, SEEK_SET);
  Launch launch = {settings, input_.descriptor(), output_.descriptor(), 0};
  alignas(16) char stack[16 << 10];
  // None of the program's handlers may run in the child.
  const SignalMask mask = SetMask(kAllSignals);
  const int saved_errno = errno;
  const int child = clone(StartHelper, stack + sizeof stack,
                          CLONE_VM | CLONE_VFORK | SIGCHLD, &launch);
  if (child < 0) launch.error = errno;
  errno = saved_errno;
  SetMask(mask);
  if (child < 0) return launch.error;

  // An error means that the program has reaped it, or ignores SIGCHLD.
  const auto has_ended = [&] {
    return Syscall(SYS_wait4, child, nullptr, WNOHANG, nullptr) != 0;
  };
  if (WaitUntil(settings.helper_timeout_ms, has_ended)) return launch.error;
  Syscall(SYS_kill, child, SIGKILL);
  WaitUntil(1000, has_ended);
  return ETIMEDOUT;
}

}  // namespace unspool::crash
