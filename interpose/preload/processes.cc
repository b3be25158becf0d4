#include "interpose/preload/processes.h"

#include <alloca.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>

#include "interpose/preload/actions.h"
#include "interpose/preload/guest.h"
#include "interpose/preload/hook.h"
#include "interpose/preload/masks.h"
#include "profile/heap/recorder.h"
#include "profile/inside/session.h"

namespace unspool::preload {

Handover::Handover(Kind kind) {
  was_sampled_ =
      duties.records && kind == Kind::kExec && profile::StopForExec();
  ends_heap_ =
      duties.records_heap && kind == Kind::kExec && !IsBorrowingMemory();
  if (ends_heap_) profile::NoteExecInHeapProfile(true);
  if (!duties.reports_crashes) return;
  real_mask_ = RevealMask();
  ignored_ = RevealIgnoredSignals();
}

Handover::~Handover() {
  const int saved_errno = errno;
  if (duties.reports_crashes) {
    HideIgnoredSignals(ignored_);
    SetMask(real_mask_);
  }
  if (ends_heap_) profile::NoteExecInHeapProfile(false);
  if (was_sampled_) profile::AddCallingThread();
  errno = saved_errno;
}

// None of these has more than six arguments, and all are words.
#define UNSPOOL_HANDOVER_HOOK(name, kind)                                   \
  UNSPOOL_HOOK(intptr_t, name, const void* a, const void* b, const void* c, \
               const void* d, const void* e, const void* f) {               \
    const Handover handover(Handover::Kind::kind);                          \
    return UNSPOOL_NEXT(name)(a, b, c, d, e, f);                            \
  }
UNSPOOL_HANDOVER_HOOK(execv, kExec)
UNSPOOL_HANDOVER_HOOK(execve, kExec)
UNSPOOL_HANDOVER_HOOK(execveat, kExec)
UNSPOOL_HANDOVER_HOOK(execvp, kExec)
UNSPOOL_HANDOVER_HOOK(execvpe, kExec)
UNSPOOL_HANDOVER_HOOK(fexecve, kExec)
UNSPOOL_HANDOVER_HOOK(popen, kSpawn)
UNSPOOL_HANDOVER_HOOK(posix_spawn, kSpawn)
UNSPOOL_HANDOVER_HOOK(posix_spawnp, kSpawn)
UNSPOOL_HANDOVER_HOOK(system, kSpawn)
UNSPOOL_HOOK_VERSION(posix_spawn, "@@@GLIBC_2.15");
UNSPOOL_HOOK_VERSION(posix_spawnp, "@@@GLIBC_2.15");

namespace {

// Calls `exec` with the arguments as an array. For execle, the environment
// follows them.
int ExecList(decltype(&hook_execv) exec, const char* path, const char* first,
             va_list rest, bool has_environment) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  for (const char* next = first; next != nullptr; ++count)
    next = va_arg(counted, const char*);
  va_end(counted);
  auto* arguments = static_cast<const char**>(alloca(count * sizeof first));
  arguments[0] = first;
  for (size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, const char*);
  const void* environment = has_environment ? va_arg(rest, void*) : nullptr;
  const Handover handover(Handover::Kind::kExec);
  return static_cast<int>(
      exec(path, arguments, environment, nullptr, nullptr, nullptr));
}

}  // namespace

#define UNSPOOL_EXEC_LIST_HOOK(name, array_form, has_environment)            \
  UNSPOOL_HOOK(int, name, const char* path, const char* first, ...) {        \
    va_list rest;                                                            \
    va_start(rest, first);                                                   \
    const int result = ExecList(UNSPOOL_NEXT(array_form), path, first, rest, \
                                has_environment);                            \
    va_end(rest);                                                            \
    return result;                                                           \
  }
UNSPOOL_EXEC_LIST_HOOK(execl, execv, false)
UNSPOOL_EXEC_LIST_HOOK(execle, execve, true)
UNSPOOL_EXEC_LIST_HOOK(execlp, execvp, false)

// It runs no pthread_atfork handlers.
UNSPOOL_HOOK(pid_t, _Fork) {
  const pid_t child = UNSPOOL_NEXT(_Fork)();
  if (child == 0 && duties.any() && !IsBorrowingMemory()) {
    profile::RestartInForkedChild();
    profile::RestartHeapRecorderInChild();
  }
  return child;
}

}  // namespace unspool::preload
