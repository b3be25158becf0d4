#include "crash/handler/helper_process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/os/clock.h"
#include "base/os/clone.h"
#include "base/os/signals.h"
#include "crash/format/helper_protocol.h"

namespace unspool::crash {
namespace {

struct Launch {
  const Settings& settings;
  int input;
  int output;
  // The child shares our memory until it has exec'ed.
  int error;
};

// Whatever changes a file, or makes a new one with its inode, sets the ctime.
bool IsUnchanged(int descriptor, const struct stat& checked) {
  struct stat status = {};
  return Syscall(SYS_fstat, descriptor, &status) == 0 &&
         FileIdentity::Of(status) == FileIdentity::Of(checked) &&
         status.st_ctim.tv_sec == checked.st_ctim.tv_sec &&
         status.st_ctim.tv_nsec == checked.st_ctim.tv_nsec;
}

// While the real and effective IDs differ, as in a setuid program, the loader
// does not look for the helper's libraries beside it. With the real ones, the
// user who started the program could take over the helper.
void KeepOnlyEffectiveIds() {
  if (const int64_t group = Syscall(SYS_getegid); group != Syscall(SYS_getgid))
    Syscall(SYS_setresgid, group, group, group);
  if (const int64_t user = Syscall(SYS_geteuid); user != Syscall(SYS_getuid))
    Syscall(SYS_setresuid, user, user, user);
}

// Executes through a descriptor, so that the file which was checked is the one
// that runs. Returns only on failure, with an errno value.
int ExecuteHelper(const Settings& settings) {
  const int64_t file =
      Syscall(SYS_openat, AT_FDCWD, settings.helper_path, O_PATH | O_CLOEXEC);
  if (file < 0) return -file;
  if (!IsUnchanged(file, settings.helper_status)) return ESTALE;
  const char* arguments[] = {"unspool", kHelperSubcommand, nullptr};
  const char* variables[] = {settings.helper_variable, nullptr};
  const auto execute = [&] {
    return -Syscall(SYS_execveat, file, "", arguments, variables,
                    AT_EMPTY_PATH);
  };
  if (const int error = execute(); error != ENOENT) return error;
  // The interpreter of a script opens it as /dev/fd/N.
  Syscall(SYS_fcntl, file, F_SETFD, 0);
  return execute();
}

__attribute__((no_sanitize("address"))) int StartHelper(void* argument) {
  Launch& launch = *static_cast<Launch*>(argument);
  SetMask(kAllSignals);
  KeepOnlyEffectiveIds();
  Syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  Syscall(SYS_dup3, launch.input, STDIN_FILENO, 0);
  Syscall(SYS_dup3, launch.output, STDOUT_FILENO, 0);
  // It must not hold the program's sockets and locks, nor speak on its stderr.
  if (Syscall(SYS_close_range, STDERR_FILENO, ~0U, 0) != 0) {
    for (int descriptor = STDERR_FILENO; descriptor < 1024; ++descriptor)
      Syscall(SYS_close, descriptor);
  }
  Syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY);
  launch.error = ExecuteHelper(launch.settings);
  return 127;
}

// Avoids the numbers of the standard descriptors, which may be closed.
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
  // None of the program's handlers may run in the child. But a filter that
  // traps clone kills if SIGSYS is blocked, so that stays as it is.
  const SignalMask others = ~MaskOf(SIGSYS);
  SignalMask mask = 0;
  Syscall(SYS_rt_sigprocmask, SIG_BLOCK, &others, &mask, sizeof mask);
  const int64_t child =
      cpu::UnspoolClone(CLONE_VM | CLONE_VFORK | SIGCHLD, stack + sizeof stack,
                        StartHelper, &launch);
  SetMask(mask);
  if (child < 0) return -child;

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
