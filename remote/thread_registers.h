// A thread's registers, as ptrace and core files give them.
#ifndef UNSPOOL_REMOTE_THREAD_REGISTERS_H_
#define UNSPOOL_REMOTE_THREAD_REGISTERS_H_

#include <sys/user.h>
#include <ucontext.h>

#include <csignal>
#include <cstdint>

namespace unspool::remote {

struct ThreadRegisters {
  explicit ThreadRegisters(const user_regs_struct& registers);

  // Adds what the context of that signal would have told besides.
  void NoteSignal(const siginfo_t& info);

  ucontext_t context = {};
  // 0 if it is not among them.
  uint64_t thread_pointer = 0;
};

// A stop makes a few system calls fail with EINTR, where others go on by
// themselves; see signal(7). If one of those was to wait with no time limit,
// this has it go on too, and returns true.
bool RestartEndlessWait(user_regs_struct& registers);

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_THREAD_REGISTERS_H_
