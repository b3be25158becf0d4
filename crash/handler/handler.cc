// unspool_crash_install, and what happens from a crash signal to death.
#include <sys/prctl.h>
#include <unspool/crash.h>

#include <cerrno>

#include "analysis/disassembly.h"
#include "base/memory/checked_memory.h"
#include "base/os/own_action.h"
#include "base/sync/writer_lock.h"
#include "crash/handler/dump.h"
#include "crash/handler/earlier_handlers.h"
#include "crash/handler/libc_abort.h"
#include "crash/handler/process_lock.h"
#include "crash/handler/reporter.h"
#include "crash/handler/thread_stopper.h"
#include "crash/handler/workspace.h"

namespace unspool::crash {
namespace {

// SEGV_MTEAERR, which older headers lack.
constexpr int kDelayedTagFault = 8;

// Never unlocked: the first thread to crash reports, and ends the process.
ProcessLock crash_lock;
Workspace workspace;

void OnCrashSignal(int signal, siginfo_t* info, void* context);

// Queues the signal again as it came. It is delivered as the handler returns,
// so a core dump has the registers of the crash and none of our frames.
void Die(int signal, const siginfo_t& info, ucontext_t& context) {
  // If a later handler has called ours, we must not return to it: it might wait
  // for the threads that we stopped.
  const bool may_return = ActionOf(signal).handler == OnCrashSignal;
  SetAction(signal, {});
  Discard(signal);
  const bool is_delayed =
      (signal == SIGBUS && info.si_code == BUS_MCEERR_AO) ||
      (signal == SIGSEGV && info.si_code == kDelayedTagFault);
  const bool recurs =
      info.si_code > 0 && !is_delayed && signal != SIGTRAP && signal != SIGSYS;
  // QEMU's user mode mistakes a queued fault signal for a fault in QEMU itself.
  // It is recognised by its lack of seccomp.
  const bool must_recur =
      recurs && may_return && Syscall(SYS_prctl, PR_GET_SECCOMP) == -EINVAL;
  if (!must_recur && Syscall(SYS_rt_tgsigqueueinfo, ProcessId(), ThreadId(),
                             signal, &info) != 0)
    Syscall(SYS_tgkill, ProcessId(), ThreadId(), signal);
  const SignalMask mask = ~MaskOf(signal);
  std::memcpy(&context.uc_sigmask, &mask, sizeof mask);
  // The first process of a container ignores signals that it sends itself, but
  // dies when a fault recurs.
  if (may_return && (ProcessId() != 1 || recurs)) return;
  SetMask(mask);
  Syscall(SYS_exit_group, 128 + signal);
}

void HandleCrash(int signal, siginfo_t& info, ucontext_t& context) {
  const siginfo_t original = info;
  if (PassToEarlierHandler(signal, &info, &context)) return;
  SetMask(kAllSignals);
  if (crash_lock.IsHeldByCaller()) {
    // Our own fault, or a hook's. A signal from outside changes nothing now.
    if (original.si_code > 0 || IsRaisedByAbort(original, &context))
      Guard::AbandonStep();
    return;
  }
  if (!crash_lock.TryLock()) StopThisThread({signal, &context});
  workspace.Run([&] {
    Guard guard(workspace.signal_stack());
    MakeReport(*InstalledSettings(),
               {.context = &context, .crash = &original, .guard = &guard},
               workspace.MapMemory());
  });
  // Unmapped to keep it out of the core dump.
  workspace.UnmapMemory();
  Die(signal, original, context);
}

// A later handler may call ours with the signal's number alone.
[[gnu::noinline]] void HandleBareCrash(int signal) {
  siginfo_t info = {};
  info.si_signo = signal;
  info.si_code = SI_TKILL;
  info.si_pid = ProcessId();
  ucontext_t context = {};
  getcontext(&context);
  HandleCrash(signal, info, context);
}

void OnCrashSignal(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  if (IsReadable(reinterpret_cast<uint64_t>(info)) &&
      info->si_signo == signal &&
      IsReadable(reinterpret_cast<uint64_t>(context))) {
    HandleCrash(signal, *info, *static_cast<ucontext_t*>(context));
  } else {
    HandleBareCrash(signal);
  }
  errno = saved_errno;
}

// 0 for none. The lock is held.
void SetDumpSignal(int signal) {
  static constinit int present = 0;
  static constinit Action displaced;
  if (signal != present) {
    if (present != 0 && ActionOf(present).handler == OnDumpSignal)
      SetAction(present, displaced);
    if (signal != 0) displaced = ActionOf(signal);
    present = signal;
  }
  if (signal != 0) SetAction(signal, OwnAction(OnDumpSignal));
}

int InstallHandlers(const unspool_crash_options* options) {
  Settings settings;
  if (const int error = settings.Read(options)) return error;
  if (const int error = unspool_crash_prepare_thread()) return error;
  // Binds whatever Zydis binds lazily.
  cfi::Disassemble({"\0\0\0\0", 4}, 0);

  const WriterLock lock;
  if (!workspace.is_mapped() && !workspace.Map()) return ENOMEM;
  Install(settings);
  TakeCrashSignals(OnCrashSignal);
  SetDumpSignal(options != nullptr ? options->dump_signal : 0);
  return 0;
}

}  // namespace
}  // namespace unspool::crash

int unspool_crash_install(const unspool_crash_options* options) {
  return unspool::crash::InstallHandlers(options);
}
