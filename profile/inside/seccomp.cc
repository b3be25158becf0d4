#include "profile/inside/seccomp.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <optional>

#include "base/os/clock.h"
#include "base/os/sandbox.h"
#include "base/os/signal_stack.h"
#include "base/os/signals.h"
#include "base/syscall.h"
#include "profile/inside/private_descriptors.h"

namespace unspool::profile {
namespace {

// All access is sequentially consistent.
std::atomic<Allowance> allowance_under_filters = Allowance::kTimers;
std::atomic<int> assumed_filter_count = 0;
std::atomic<bool> had_no_new_privileges = false;

// A kernel without seccomp says EINVAL.
bool HasSeccompFilter() {
  const int64_t mode = Syscall(SYS_prctl, PR_GET_SECCOMP);
  return mode != 0 && mode != -EINVAL;
}

bool HasNoNewPrivileges() {
  return Syscall(SYS_prctl, PR_GET_NO_NEW_PRIVS) > 0;
}

// A filter sees a call's number and its plain arguments, so null pointers do.
void MakeTheSamplersCalls(volatile Allowance& reached) {
  if (AlternateStack* stack = AlternateStack::Map()) stack->Unmap();
  PresentSignalStack();
  SetMask(kAllSignals);
  Syscall(SYS_prctl, PR_GET_SECCOMP);
  HasNoNewPrivileges();
  Syscall(SYS_tgkill, ProcessId(), ThreadId(), 0);
  reached = Allowance::kAlternateStacks;

  ActionOf(kUnblockableSignal);
  PendingSignals();
  Discard(kUnblockableSignal);
  Nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  Syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, nullptr, nullptr);
  char name[16];
  Syscall(SYS_prctl, PR_GET_NAME, name);
  Syscall(SYS_prlimit64, 0, RLIMIT_SIGPENDING, nullptr, nullptr);
  Syscall(SYS_newfstatat, AT_FDCWD, nullptr, nullptr, 0);
  Syscall(SYS_readlinkat, AT_FDCWD, nullptr, nullptr, 0);
  Syscall(SYS_timer_create, CLOCK_MONOTONIC, nullptr, nullptr);
  Syscall(SYS_timer_settime, -1, 0, nullptr, nullptr);
  Syscall(SYS_timer_delete, -1);
  reached = Allowance::kTimers;

  const int64_t link =
      Syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  Syscall(SYS_setsockopt, link, SOL_SOCKET, SO_SNDTIMEO, nullptr, 0);
  Syscall(SYS_connect, link, nullptr, 0);
  Syscall(SYS_sendmsg, link, nullptr, MSG_NOSIGNAL);
  Syscall(SYS_memfd_create, nullptr, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  Syscall(SYS_ftruncate, -1, 0);
  Syscall(SYS_fcntl, -1, F_ADD_SEALS, F_SEAL_SHRINK);
  reached = Allowance::kRing;

  SeccompFilterCount();
  // The kernel refuses these flags, so no process is made.
  Syscall(SYS_clone, CLONE_SIGHAND, nullptr);
  Syscall(SYS_wait4, -1, nullptr, __WCLONE, nullptr);
  Syscall(SYS_process_vm_readv, ThreadId(), nullptr, 0, nullptr, 0, 0);
  // A filter may kill just the thread, so this one makes its calls too.
  UnshareDescriptors();
  Syscall(SYS_sched_yield);
  RunOnPrivateThread([](void*) {}, nullptr);
  reached = Allowance::kPrivateThreads;

  Syscall(SYS_perf_event_open, nullptr, ThreadId(), -1, -1,
          PERF_FLAG_FD_CLOEXEC);
  Syscall(SYS_ioctl, -1, PERF_EVENT_IOC_REFRESH, 1);
  Syscall(SYS_mremap, nullptr, 0, 0, MREMAP_MAYMOVE | MREMAP_FIXED, nullptr);
  reached = Allowance::kPerfEvents;
}

struct Trial {
  volatile Allowance reached = Allowance::kNothing;
  // Before the one that is added.
  int filter_count = 0;
};

// `added` may be null. Empty if no child can be made.
std::optional<Trial> TryInChild(const FilterCall* added) {
  const int64_t page = Syscall(SYS_mmap, nullptr, 1, PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page < 0) return std::nullopt;
  Trial& shared = *reinterpret_cast<Trial*>(page);
  // It has no exit signal, so the program hears nothing of it.
  const int64_t child = Syscall(SYS_clone, 0, nullptr);
  if (child == 0) {
    // A death leaves no core file.
    Syscall(SYS_prctl, PR_SET_DUMPABLE, 0);
    SetMask(kAllSignals);
    if (added != nullptr) {
      shared.filter_count = SeccompFilterCount();
      // With no flags, it has no listener that the child would wait for.
      Syscall(added->number, added->operation,
              added->number == SYS_seccomp ? 0 : added->mode_or_flags,
              added->program);
    }
    MakeTheSamplersCalls(shared.reached);
    Syscall(SYS_exit_group, 0);
    __builtin_trap();
  }
  if (child > 0) Syscall(SYS_wait4, child, nullptr, __WCLONE, nullptr);
  const Trial result = shared;
  Syscall(SYS_munmap, page, 1);
  return child > 0 ? std::optional(result) : std::nullopt;
}

void LowerAllowance(Allowance limit) {
  for (Allowance present = allowance_under_filters; present > limit;)
    allowance_under_filters.compare_exchange_strong(present, limit);
  TrustSeccompFilters(false);
}

}  // namespace

Allowance TrySeccompFilters() {
  if (!HasSeccompFilter()) return Allowance::kPerfEvents;
  const std::optional<Trial> trial = TryInChild(nullptr);
  // A filter that refuses with an error is not one that kills.
  return trial ? Allowance{trial->reached} : Allowance::kRing;
}

void AssumeAllowance(Allowance allowance) {
  if (!HasSeccompFilter()) return;
  assumed_filter_count = SeccompFilterCount();
  had_no_new_privileges = HasNoNewPrivileges();
  allowance_under_filters = allowance;
}

void TryNewSeccompFilter(const FilterCall& call) {
  if (!SeccompAllows(Allowance::kPrivateThreads))
    return LowerAllowance(Allowance::kNothing);
  const SignalMask mask = SetMask(~MaskOf(SIGSYS));
  const std::optional<Trial> trial = TryInChild(&call);
  SetMask(mask);
  // After the first filter it only falls, since threads may differ in theirs.
  if (assumed_filter_count == 0)
    allowance_under_filters = Allowance::kPerfEvents;
  LowerAllowance(trial ? Allowance{trial->reached} : Allowance::kNothing);
  assumed_filter_count = trial ? std::max(trial->filter_count, 0) + 1 : 1;
  had_no_new_privileges = HasNoNewPrivileges();
}

void LookForNewSeccompFilter() {
  if (assumed_filter_count > 0 && SeccompFilterCount() > assumed_filter_count)
    LowerAllowance(Allowance::kTimers);
}

bool TriedFiltersAllow(Allowance wanted) {
  return wanted <= allowance_under_filters;
}

bool SeccompAllows(Allowance wanted) {
  // Even to ask the kernel may then be fatal.
  if (allowance_under_filters == Allowance::kNothing) return false;
  return !HasSeccompFilter() ||
         (wanted <= allowance_under_filters &&
          (wanted <= Allowance::kTimers ||
           had_no_new_privileges == HasNoNewPrivileges()));
}

}  // namespace unspool::profile
