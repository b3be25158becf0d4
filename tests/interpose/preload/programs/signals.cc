// Programs that handle, block and wait for signals.
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <thread>

#include "tests/interpose/preload/programs/program.h"

namespace unspool::test {
namespace {

std::atomic<int> handled;

void Count(int /*signal*/) { ++handled; }

void ShowMask(int /*signal*/) {
  Show("blocked in the handler", static_cast<int64_t>(BlockedSignals()));
}

sigset_t SetOf(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

char* page;

void Protect(int protection) { mprotect(page, 1, protection); }

void Repair(int /*signal*/) {
  ++handled;
  Protect(PROT_READ | PROT_WRITE);
}

void FaultOnce(int /*signal*/ = 0) {
  if (page == nullptr)
    page = static_cast<char*>(
        mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Protect(PROT_NONE);
  *static_cast<volatile char*>(page) = 1;
}

sigset_t AllBut(std::initializer_list<int> signals) {
  sigset_t set;
  sigfillset(&set);
  for (const int signal : signals) sigdelset(&set, signal);
  return set;
}

}  // namespace

PROGRAM(DoesNothing) {}

PROGRAM(SetsActionsInEveryWay) {
  for (const int number : {SIGSEGV, SIGABRT, SIGIO, SIGUSR1}) {
    Show("was default", signal(number, Count) == SIG_DFL);
    Show("was ours", sysv_signal(number, ShowMask) == Count);
    raise(number);
    Show("was reset", signal(number, SIG_IGN) == SIG_DFL);
    raise(number);
    Handle(number, Count, SA_NODEFER | SA_RESTART | SA_ONSTACK);
    raise(number);
  }
  Show("handled", handled);
  Show("bad number", signal(999, Count) == SIG_ERR ? errno : 0);
}

PROGRAM(SavesAndRestoresActionsByNumber) {
  uint64_t saved[4] = {};
  Handle(SIGBUS, Count, SA_ONSTACK);
  syscall(SYS_rt_sigaction, SIGBUS, nullptr, saved, 8);
  Show("is ours", saved[0] == reinterpret_cast<uint64_t>(Count));
  Handle(SIGBUS, SIG_DFL);
  syscall(SYS_rt_sigaction, SIGBUS, saved, nullptr, 8);
  raise(SIGBUS);
  Show("handled", handled);
}

PROGRAM(BlocksAllSignals) {
  BlockAllSignals();
  Work();
  std::thread([] { ShowMask(0); }).join();
}

PROGRAM(HandlerBlocksAllSignals) {
  struct sigaction action = {};
  action.sa_handler = [](int signal) {
    Work();
    ShowMask(signal);
  };
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);
}

PROGRAM(JumpRestoresTheMask) {
  static sigjmp_buf place;
  const sigset_t bus = SetOf(SIGBUS);
  sigprocmask(SIG_BLOCK, &bus, nullptr);
  if (sigsetjmp(place, 1) == 0) {
    BlockAllSignals();
    siglongjmp(place, 1);
  }
}

PROGRAM(WaitsForSignalsOfFaults) {
  BlockAllSignals();
  for (const int signal : {SIGSEGV, SIGBUS, SIGTRAP, SIGIO, SIGSTKFLT}) {
    const sigset_t wanted = SetOf(signal);
    kill(getpid(), signal);
    Show("sigwaitinfo", sigwaitinfo(&wanted, nullptr));
    raise(signal);
    const int descriptor = signalfd(-1, &wanted, 0);
    signalfd_siginfo info = {};
    Show("signalfd",
         read(descriptor, &info, sizeof info) > 0 ? info.ssi_signo : 0);
    close(descriptor);
  }
}

PROGRAM(RepairsItsOwnFaults) {
  Handle(SIGSEGV, Repair);
  for (int i = 0; i < 3000; ++i) FaultOnce();
  Show("handled", handled);
}

PROGRAM(RepairsFaultsUnderMasksThatDifferLittle) {
  Handle(SIGSEGV, Repair);
  struct sigaction action = {};
  action.sa_handler = ShowMask;
  action.sa_mask = AllBut({});
  sigaction(SIGUSR1, &action, nullptr);
  action.sa_handler = FaultOnce;
  action.sa_mask = AllBut({SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS});
  sigaction(SIGUSR2, &action, nullptr);
  BlockAllSignals();
  SetRawMask(0);
  raise(SIGUSR2);
  const sigset_t others = AllBut({SIGSEGV, SIGUSR1});
  sigprocmask(SIG_SETMASK, &others, nullptr);
  raise(SIGUSR1);
  FaultOnce();
  Show("handled", handled);
}

PROGRAM(UnblocksFaultsInEveryWay) {
  // Its declaration is deprecated.
  const auto set =
      reinterpret_cast<decltype(&signal)>(dlsym(RTLD_DEFAULT, "sigset"));
  BlockAllSignals();
  Show("was held", set(SIGSEGV, Repair) == SIG_HOLD);
  FaultOnce();
  BlockAllSignals();
  SetRawMask(0);
  FaultOnce();
}

PROGRAM(ChainsThroughAHandlerThatBypassesInterposers) {
  static struct sigaction earlier[2];
  const auto libc_sigaction = reinterpret_cast<decltype(&sigaction)>(
      dlsym(dlopen("libc.so.6", RTLD_NOW), "sigaction"));
  Handle(SIGUSR1, Count, SA_ONSTACK);
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  action.sa_sigaction = [](int signal, siginfo_t* info, void* context) {
    earlier[0].sa_sigaction(signal, info, context);
  };
  libc_sigaction(SIGUSR1, &action, &earlier[0]);
  action.sa_sigaction = [](int signal, siginfo_t* info, void* context) {
    if (++handled < 100) earlier[1].sa_sigaction(signal, info, context);
  };
  sigaction(SIGUSR1, &action, &earlier[1]);
  raise(SIGUSR1);
  Show("handled", handled);
}

PROGRAM(HandlerChangesAnActionThatIsBeingSet) {
  static std::atomic<bool> had_been_set;
  Handle(SIGALRM, [](int) {
    had_been_set = signal(SIGUSR1, SIG_IGN) == Count;
    handled = 1;
  });
  int lost = 0;
  for (int round = 0; round < 3000; ++round) {
    Handle(SIGUSR1, SIG_DFL);
    handled = 0;
    ualarm(3, 0);
    for (int i = 0; i < round * 4; ++i) StayOnStack();
    Handle(SIGUSR1, Count, SA_ONSTACK);
    while (handled == 0) {
    }
    lost += had_been_set && signal(SIGUSR1, SIG_DFL) != SIG_IGN;
  }
  Handle(SIGUSR1, SIG_DFL);
  Show("lost", lost);
}

PROGRAM(HasItsOwnProfilingTimer) {
  Handle(SIGPROF, Count, SA_RESTART);
  const itimerval period = {{0, 1000}, {0, 1000}};
  setitimer(ITIMER_PROF, &period, nullptr);
  while (handled < 5) Spin(100);
  const itimerval off = {};
  setitimer(ITIMER_PROF, &off, nullptr);
}

PROGRAM(UsesSigio) {
  int ends[2];
  Show("pipe", pipe(ends));
  Handle(SIGIO, Count);
  fcntl(ends[0], F_SETOWN, getpid());
  fcntl(ends[0], F_SETFL, O_ASYNC);
  for (int i = 0; i < 20; ++i) {
    Spin(1000);
    if (write(ends[1], "x", 1) != 1) break;
  }
  Show("handled", handled);
}

PROGRAM(DiesOfSigio) {
  Work();
  raise(SIGIO);
}

PROGRAM(HasNoSignalQuota) {
  Work();
  const rlimit none = {};
  setrlimit(RLIMIT_SIGPENDING, &none);
  Work();
  std::thread([] { Work(); }).join();
}

PROGRAM(FillsItsSignalQuotaWhileAllAreBlocked) {
  const rlimit few = {20, 20};
  setrlimit(RLIMIT_SIGPENDING, &few);
  SetRawMask(~uint64_t{0});
  Work();
  SetRawMask(0);
  Work();
}

// As a supervisor does before it starts a service.
PROGRAM(ResetsEveryActionByNumber) {
  Work();
  const uint64_t default_action[4] = {};
  for (int signal = 1; signal < NSIG; ++signal)
    syscall(SYS_rt_sigaction, signal, default_action, nullptr, 8);
  Work();
}

PROGRAM(SleepsUninterrupted) {
  std::atomic<bool> is_done = false;
  std::thread busy([&] {
    while (!is_done) Spin(100);
  });
  int interrupted = 0;
  for (int i = 0; i < 20; ++i) interrupted += poll(nullptr, 0, 2) != 0;
  is_done = true;
  busy.join();
  Show("interrupted", interrupted);
}

PROGRAM(KeepsItsErrno) {
  Show("at the start", errno);
  Handle(SIGALRM, Count);
  ualarm(200, 200);
  errno = EDOM;
  Work();
  Show("after signals", errno);
  ualarm(0, 0);
}

}  // namespace unspool::test
