#include "profile/sampler/seccomp.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <atomic>
#include <cerrno>
#include <ctime>

#include "base/sandbox.h"
#include "base/syscall.h"
#include "profile/sampler/private_descriptors.h"

namespace unspool::profile {
namespace {

// All access is sequentially consistent.
std::atomic<Allowance> allowance_under_filters = Allowance::kNothing;
std::atomic<int> assumed_filter_count = 0;
std::atomic<bool> had_no_new_privileges = false;

// A kernel without seccomp says EINVAL.
bool HasSeccompFilter() {
  const int64_t mode = Syscall(SYS_prctl, PR_GET_SECCOMP);
  return mode != 0 && mode != -EINVAL;
}

bool HasNoNewPrivileges() { return Syscall(SYS_prctl, PR_GET_NO_NEW_PRIVS) > 0; }

// A filter sees a call's number and its plain arguments, so null pointers do.
void MakeTheSamplersCalls(volatile Allowance& reached) {
  // A death leaves no core file.
  Syscall(SYS_prctl, PR_SET_DUMPABLE, 0);
  const int64_t link =
      Syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  Syscall(SYS_setsockopt, link, SOL_SOCKET, SO_SNDTIMEO, nullptr, 0);
  Syscall(SYS_connect, link, nullptr, 0);
  Syscall(SYS_sendmsg, link, nullptr, MSG_NOSIGNAL);
  Syscall(SYS_memfd_create, nullptr, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  Syscall(SYS_ftruncate, -1, 0);
  Syscall(SYS_fcntl, -1, F_ADD_SEALS, F_SEAL_SHRINK);
  Syscall(SYS_timer_create, CLOCK_MONOTONIC, nullptr, nullptr);
  Syscall(SYS_timer_settime, -1, 0, nullptr, nullptr);
  Syscall(SYS_timer_delete, -1);
  reached = Allowance::kTimers;

  Syscall(SYS_process_vm_readv, ThreadId(), nullptr, 0, nullptr, 0, 0);
  // A filter may kill just the thread, so this one makes its calls too.
  UnshareDescriptors();
  RunOnPrivateThread([](void*) {}, nullptr);
  reached = Allowance::kPrivateThreads;

  Syscall(SYS_perf_event_open, nullptr, ThreadId(), -1, -1,
          PERF_FLAG_FD_CLOEXEC);
  Syscall(SYS_ioctl, -1, PERF_EVENT_IOC_REFRESH, 1);
  reached = Allowance::kPerfEvents;
}

}  // namespace

Allowance TrySeccompFilters() {
  if (!HasSeccompFilter()) return Allowance::kPerfEvents;
  const int64_t page = Syscall(SYS_mmap, nullptr, 1, PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page < 0) return Allowance::kNothing;
  volatile Allowance& reached = *reinterpret_cast<Allowance*>(page);
  // It has no exit signal, so the program hears nothing of it.
  const int64_t child = Syscall(SYS_clone, 0, nullptr);
  if (child == 0) {
    MakeTheSamplersCalls(reached);
    Syscall(SYS_exit_group, 0);
  }
  if (child > 0) Syscall(SYS_wait4, child, nullptr, __WCLONE, nullptr);
  // A filter that refuses with an error is not one that kills.
  const Allowance result = child > 0 ? reached : Allowance::kTimers;
  Syscall(SYS_munmap, page, 1);
  return result;
}

void AssumeAllowance(Allowance allowance) {
  if (!HasSeccompFilter()) return;
  assumed_filter_count = SeccompFilterCount();
  had_no_new_privileges = HasNoNewPrivileges();
  allowance_under_filters = allowance;
}

void NoteNewSeccompFilter() {
  allowance_under_filters = Allowance::kNothing;
  TrustSeccompFilters(false);
}

void LookForNewSeccompFilter() {
  if (assumed_filter_count > 0 && SeccompFilterCount() > assumed_filter_count)
    NoteNewSeccompFilter();
}

bool SeccompAllows(Allowance wanted) {
  return !HasSeccompFilter() || (wanted <= allowance_under_filters &&
                                 had_no_new_privileges == HasNoNewPrivileges());
}

}  // namespace unspool::profile
