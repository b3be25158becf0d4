#include "remote/proc/ptrace_refusal.h"

#include <linux/capability.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "remote/proc/proc_folder.h"

namespace unspool::remote {
namespace {

std::string CauseOfRefusal(pid_t thread, const char* yama_path) {
  const ProcFolder folder(thread);
  const ProcStatus status = folder.Status();
  if (const uint64_t tracer = status.Number("TracerPid").value_or(0);
      tracer != 0) {
    const auto stat = ProcFolder(static_cast<pid_t>(tracer)).Stat();
    return absl::StrCat(
        "it is already traced, by '", stat ? stat->name : "", "' (", tracer,
        "). Detach that first, or have it write a core file and use --core");
  }
  if (status.Field("VmSize").empty())
    return "it is a thread of the kernel, which has no stack in user space";
  int yama_scope = 0;
  std::ifstream(yama_path) >> yama_scope;
  if (yama_scope >= 3)
    return "Yama forbids all tracing until the next boot "
           "(kernel.yama.ptrace_scope is 3). Start the "
           "program under 'unspool run --dump-signal USR2' instead";
  // Capabilities are a mask like that of signals, but count from 0.
  if (ProcFolder(getpid()).Status().HasSignal("CapEff", CAP_SYS_PTRACE + 1) !=
      true) {
    const std::string own_user = std::to_string(getuid());
    for (const std::string_view user : status.Field("Uid")) {
      if (user != own_user)
        return absl::StrCat(
            "it belongs to another user (", std::string(user),
            "). Run this as that user, or with CAP_SYS_PTRACE as root has");
    }
    if (folder.ReadLink("exe").empty())
      return "it has gained privileges, or has made itself undumpable. Run "
             "this with CAP_SYS_PTRACE, as root has";
    if (yama_scope != 0)
      return absl::StrCat(
          "Yama forbids it (kernel.yama.ptrace_scope is ", yama_scope,
          "). Run this as root, or run 'sysctl kernel.yama.ptrace_scope=0'");
  }
  return "a seccomp filter or a security module forbids ptrace. In a "
         "container, add the capability SYS_PTRACE";
}

}  // namespace

absl::Status ExplainRefusal(pid_t process, pid_t thread, int error,
                            const char* yama_path) {
  const bool is_refusal = error == EPERM || error == EACCES || error == ENOSYS;
  return absl::PermissionDeniedError(absl::StrCat(
      "cannot stop process ", process, ": ",
      is_refusal ? CauseOfRefusal(thread, yama_path) : std::strerror(error)));
}

}  // namespace unspool::remote
