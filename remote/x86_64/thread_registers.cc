#include "remote/thread_registers.h"

#include <sys/syscall.h>

#include <cerrno>
#include <utility>

namespace unspool::remote {

ThreadRegisters::ThreadRegisters(const user_regs_struct& registers)
    : thread_pointer(registers.fs_base) {
  const user_regs_struct& r = registers;
  const std::pair<int, uint64_t> values[] = {
      {REG_RAX, r.rax}, {REG_RBX, r.rbx},   {REG_RCX, r.rcx}, {REG_RDX, r.rdx},
      {REG_RSI, r.rsi}, {REG_RDI, r.rdi},   {REG_RBP, r.rbp}, {REG_RSP, r.rsp},
      {REG_R8, r.r8},   {REG_R9, r.r9},     {REG_R10, r.r10}, {REG_R11, r.r11},
      {REG_R12, r.r12}, {REG_R13, r.r13},   {REG_R14, r.r14}, {REG_R15, r.r15},
      {REG_RIP, r.rip}, {REG_EFL, r.eflags}};
  for (const auto& [index, value] : values)
    context.uc_mcontext.gregs[index] = static_cast<greg_t>(value);
}

// The numbers are from the kernel's asm/trapnr.h and asm/trap_pf.h.
void ThreadRegisters::NoteSignal(const siginfo_t& info) {
  constexpr greg_t kBreakpointTrap = 3;
  constexpr greg_t kPageFaultTrap = 14;
  constexpr greg_t kFetchError = 0x10;
  greg_t* const values = context.uc_mcontext.gregs;
  if (info.si_signo == SIGTRAP && info.si_code == SI_KERNEL)
    values[REG_TRAPNO] = kBreakpointTrap;
  if (info.si_signo != SIGSEGV || info.si_code <= 0 ||
      info.si_code == SI_KERNEL)
    return;
  values[REG_TRAPNO] = kPageFaultTrap;
  values[REG_CR2] = reinterpret_cast<greg_t>(info.si_addr);
  // Code that writes to itself looks the same, but is far rarer.
  if (values[REG_CR2] == values[REG_RIP]) values[REG_ERR] = kFetchError;
}

bool RestartEndlessWait(user_regs_struct& registers) {
  // From the kernel's linux/errno.h. It still gives EINTR if a handler runs.
  constexpr int64_t kRestartUnlessHandled = -514;
  // Older headers lack these.
  constexpr uint64_t kIoUringEnter = 426;
  // IORING_ENTER_EXT_ARG, without which there is no time limit.
  constexpr uint64_t kMayHaveTimeLimit = 8;
  constexpr uint64_t kEpollPwait2 = 441;
  const uint64_t call = registers.orig_rax;
  const bool is_endless =
      ((call == SYS_epoll_wait || call == SYS_epoll_pwait) &&
       static_cast<int>(registers.r10) < 0) ||
      ((call == kEpollPwait2 || call == SYS_semtimedop) &&
       registers.r10 == 0) ||
      (call == SYS_rt_sigtimedwait && registers.rdx == 0) ||
      (call == kIoUringEnter && (registers.r10 & kMayHaveTimeLimit) == 0) ||
      call == SYS_semop || (call == SYS_io_getevents && registers.r8 == 0);
  if (!is_endless || static_cast<int64_t>(registers.rax) != -EINTR)
    return false;
  registers.rax = kRestartUnlessHandled;
  return true;
}

}  // namespace unspool::remote
