#include "crash/handler/dump.h"

#include <unspool/crash.h>

#include <cerrno>

#include "crash/handler/process_lock.h"
#include "crash/handler/reporter.h"
#include "crash/handler/workspace.h"

namespace unspool::crash {
namespace {

ProcessLock dump_lock;

int DumpIn(Workspace& workspace, const unspool_crash_options* options,
           const ReportTrigger& trigger) {
  Settings given;
  const Settings* settings = options == nullptr ? InstalledSettings() : nullptr;
  if (settings == nullptr) {
    if (const int error = given.Read(options)) return error;
    settings = &given;
  }
  const SignalMask pending_before = PendingSignals();
  const int error = MakeReport(*settings, trigger, workspace.MapMemory());
  // A failed write must not end the program.
  for (const int signal : {SIGPIPE, SIGXFSZ}) {
    if ((pending_before & MaskOf(signal)) == 0) Discard(signal);
  }
  return error;
}

int Dump(const unspool_crash_options* options, const ReportTrigger& trigger) {
  const int saved_errno = errno;
  // A handler would start at the top of the alternate stack, which may be in
  // use.
  const SignalMask mask = SetMask(kAllSignals);
  int error = EBUSY;
  if (dump_lock.TryLock()) {
    Workspace workspace;
    error = ENOMEM;
    if (workspace.Map())
      workspace.Run([&] { error = DumpIn(workspace, options, trigger); });
    workspace.Unmap();
    dump_lock.Unlock();
  }
  SetMask(mask);
  errno = saved_errno;
  return error;
}

}  // namespace

void OnDumpSignal(int /*signal*/, siginfo_t* /*info*/, void* context) {
  Dump(nullptr, {static_cast<const ucontext_t*>(context)});
}

}  // namespace unspool::crash

[[gnu::noinline]] int unspool_dump_threads(
    const unspool_crash_options* options) {
  ucontext_t context = {};
  getcontext(&context);
  return unspool::crash::Dump(options,
                              {.context = &context, .is_own_call = true});
}
