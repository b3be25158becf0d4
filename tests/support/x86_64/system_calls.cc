#include "tests/support/system_calls.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>

#include "tests/support/check.h"
#include "tests/support/process.h"

namespace unspool::test {
namespace {

// A mark is a getpid call with one of these as a needless argument.
constexpr uint64_t kOpenMark = 0x6f70656e6d61726b;
constexpr uint64_t kCloseMark = 0x636c6f736d61726b;

constexpr int kSystemCallStop = SIGTRAP | 0x80;

void RecordStop(pid_t thread, pid_t& watched_thread, WatchedRun& run) {
  user_regs_struct registers = {};
  // The kernel sets this result as a call is entered.
  if (ptrace(PTRACE_GETREGS, thread, nullptr, &registers) != 0 ||
      static_cast<int64_t>(registers.rax) != -ENOSYS)
    return;
  const uint64_t mark = registers.orig_rax == SYS_getpid ? registers.rdi : 0;
  if (mark == kOpenMark) {
    watched_thread = thread;
    run.windows.emplace_back();
  } else if (mark == kCloseMark) {
    watched_thread = 0;
  } else if (thread == watched_thread) {
    run.windows.back().push_back(registers.orig_rax);
  }
}

}  // namespace

WatchedRun WatchSystemCalls(const std::function<int()>& body) {
  const pid_t child = StartChild(body);
  WatchedRun run;
  pid_t watched_thread = 0;
  while (true) {
    int status = 0;
    const pid_t thread = waitpid(-1, &status, __WALL);
    CheckCall(thread > 0, "waitpid");
    if (!WIFSTOPPED(status)) {
      if (thread != child) continue;
      run.outcome = DescribeStatus(status);
      return run;
    }
    intptr_t signal_to_deliver = 0;
    if (WSTOPSIG(status) == kSystemCallStop) {
      RecordStop(thread, watched_thread, run);
    } else if (WSTOPSIG(status) == SIGSTOP) {
      ptrace(PTRACE_SETOPTIONS, thread, nullptr,
             PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
    } else if (WSTOPSIG(status) != SIGTRAP) {
      signal_to_deliver = WSTOPSIG(status);
    }
    ptrace(PTRACE_SYSCALL, thread, nullptr, signal_to_deliver);
  }
}

void StartBeingWatched() {
  CheckCall(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0, "ptrace");
  CheckCall(raise(SIGSTOP) == 0, "raise");
}

void OpenWindow() { syscall(SYS_getpid, kOpenMark); }
void CloseWindow() { syscall(SYS_getpid, kCloseMark); }

}  // namespace unspool::test
