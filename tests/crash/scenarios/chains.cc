// Programs that have handlers of their own.
#include <sys/mman.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "tests/crash/scenarios/scenario.h"

namespace unspool::test {
namespace {

struct sigaction previous;
volatile char* volatile guard_page;

void Handle(int signal, void (*handler)(int, siginfo_t*, void*),
            int flags = 0) {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  sigaddset(&action.sa_mask, SIGUSR1);
  sigaction(signal, &action, &previous);
}

bool IsBlocked(int signal) {
  sigset_t mask;
  sigprocmask(SIG_SETMASK, nullptr, &mask);
  return sigismember(&mask, signal) != 0;
}

void RepairOrStandDown(int signal, siginfo_t* info, void* /*context*/) {
  if (!IsBlocked(SIGSEGV) || !IsBlocked(SIGUSR1) || IsBlocked(SIGUSR2))
    _exit(4);
  if (info->si_addr == guard_page) {
    mprotect(info->si_addr, 4096, PROT_WRITE);
  } else {
    std::signal(signal, SIG_DFL);
  }
}

void TouchGuardPage(int times) {
  for (int i = 0; i < times; ++i) {
    guard_page = static_cast<char*>(
        mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    *guard_page = 1;
  }
  std::puts("repaired");
  std::fflush(stdout);
}

SCENARIO(Repaired) {
  Handle(SIGSEGV, RepairOrStandDown);
  InstallHandler();
  InstallHandler();
  TouchGuardPage(100);
}

SCENARIO(RepairedOnce) {
  Handle(SIGSEGV, RepairOrStandDown, SA_RESETHAND);
  InstallHandler();
  TouchGuardPage(1);
}

SCENARIO(JumpsAway) {
  static sigjmp_buf back;
  Handle(SIGSEGV, [](int, siginfo_t*, void*) { siglongjmp(back, 1); });
  InstallHandler();
  for (static int i = 0; i < 100; ++i) {
    if (sigsetjmp(back, 1) == 0) WriteToNull();
  }
  std::puts("repaired");
}

SCENARIO(IgnoredAndSent) {
  std::signal(SIGTRAP, SIG_IGN);
  Handle(SIGABRT, [](int, siginfo_t*, void*) {});
  InstallHandler();
  raise(SIGTRAP);
  raise(SIGABRT);
  std::puts("repaired");
}

SCENARIO(StandsDown) {
  Handle(SIGSEGV, RepairOrStandDown);
  InstallHandler();
  TouchGuardPage(3);
  WriteToNull();
}

SCENARIO(RaisesAgain) {
  Handle(SIGSEGV, [](int signal, siginfo_t*, void*) {
    std::signal(signal, SIG_DFL);
    raise(signal);
  });
  InstallHandler();
  WriteToNull();
}

SCENARIO(OneShot) {
  Handle(
      SIGSEGV, [](int, siginfo_t*, void*) {}, SA_RESETHAND);
  InstallHandler();
  WriteToNull();
}

SCENARIO(IgnoredFault) {
  std::signal(SIGSEGV, SIG_IGN);
  InstallHandler();
  WriteToNull();
}

SCENARIO(ReturnsFromAbort) {
  Handle(SIGABRT, [](int, siginfo_t*, void*) {});
  InstallHandler();
  std::abort();
}

SCENARIO(AbortsInHandler) {
  Handle(SIGSEGV, [](int, siginfo_t*, void*) { std::abort(); });
  InstallHandler();
  WriteToNull();
}

SCENARIO(LaterHandlerChains) {
  InstallHandler();
  Handle(SIGSEGV, [](int signal, siginfo_t* info, void* context) {
    previous.sa_sigaction(signal, info, context);
    _exit(5);
  });
  InstallHandler();
  WriteToNull();
}

SCENARIO(LaterHandlerChainsBare) {
  InstallHandler();
  Handle(SIGSEGV, [](int signal, siginfo_t*, void*) {
    previous.sa_sigaction(signal, nullptr, nullptr);
  });
  WriteToNull();
}

// Under unspool run, the handler must look like the default.
SCENARIO(ResetsToDefault) {
  struct sigaction present = {};
  sigaction(SIGSEGV, nullptr, &present);
  if (present.sa_handler != SIG_DFL || std::signal(SIGSEGV, SIG_DFL) != SIG_DFL)
    _exit(4);
  sigaction(SIGSEGV, &present, nullptr);
  WriteToNull();
}

}  // namespace
}  // namespace unspool::test
