// Programs that crash where a handler is easily lost.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <ctime>
#include <thread>

#include "tests/interpose/preload/programs/program.h"

extern "C" [[gnu::noinline]] void Culprit() {
  *unspool::test::Hidden<volatile int*>(nullptr) = 0;
}

extern "C" [[gnu::noinline]] int OverflowingCulprit(int depth) {
  volatile char frame[256] = {};
  return unspool::test::Hidden(depth) < 0
             ? 0
             : OverflowingCulprit(depth + 1) + frame[0];
}

namespace unspool::test {
namespace {

void CrashInHandler(int /*signal*/) { Culprit(); }

void DoNothing(int /*signal*/) {}

struct CrashesAtItsEnd {
  ~CrashesAtItsEnd() { OverflowingCulprit(0); }
};

}  // namespace

SCENARIO(WithSignalsBlocked) {
  BlockAllSignals();
  Culprit();
}

SCENARIO(WithSignalsBlockedByNumber) {
  SetRawMask(~uint64_t{0});
  Culprit();
}

SCENARIO(InAThreadThatInheritsItsMask) {
  BlockAllSignals();
  std::thread(OverflowingCulprit, 0).join();
}

SCENARIO(InAThreadWithAMaskAttribute) {
  sigset_t all;
  sigfillset(&all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &all);
  const auto body = [](void*) -> void* {
    Culprit();
    return nullptr;
  };
  pthread_t thread;
  pthread_create(&thread, &attributes, body, nullptr);
  pthread_join(thread, nullptr);
}

SCENARIO(InAHandlerThatBlocksAll) {
  struct sigaction action = {};
  action.sa_handler = CrashInHandler;
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);
}

SCENARIO(InItsOwnFaultHandler) {
  Handle(SIGSEGV, CrashInHandler);
  Culprit();
}

SCENARIO(InAHandlerDuringSigsuspend) {
  Handle(SIGUSR1, CrashInHandler);
  BlockAllSignals();
  raise(SIGUSR1);
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, SIGUSR1);
  sigsuspend(&others);
}

SCENARIO(InATimersThread) {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_notify_function = [](sigval) { Culprit(); };
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  const itimerspec soon = {{}, {0, 1}};
  timer_settime(timer, 0, &soon, nullptr);
  for (;;) pause();
}

SCENARIO(InAThreadLocalDestructor) {
  std::thread([] { thread_local const CrashesAtItsEnd object; }).join();
}

SCENARIO(InTheLastKeyDestructor) {
  static pthread_key_t key;
  pthread_key_create(&key, [](void* rounds) {
    if (--*static_cast<int*>(rounds) == 0) OverflowingCulprit(0);
    pthread_setspecific(key, rounds);
  });
  int rounds = PTHREAD_DESTRUCTOR_ITERATIONS;
  std::thread(pthread_setspecific, key, &rounds).join();
}

SCENARIO(InAnExitHandlerOfTheLastThread) {
  std::atexit([] { OverflowingCulprit(0); });
  std::thread(usleep, 20000).detach();
  pthread_exit(nullptr);
}

SCENARIO(AfterSignalResetsTheHandler) {
  signal(SIGSEGV, SIG_DFL);
  sysv_signal(SIGSEGV, SIG_DFL);
  Culprit();
}

SCENARIO(AfterTheSystemCallResetsTheHandler) {
  const uint64_t default_action[4] = {};
  syscall(SYS_rt_sigaction, SIGSEGV, default_action, nullptr, 8);
  Culprit();
}

SCENARIO(AfterAHandlerResetsItself) {
  Handle(SIGSEGV, DoNothing, SA_RESETHAND);
  Culprit();
}

SCENARIO(WhileTheSignalIsIgnored) {
  Handle(SIGSEGV, SIG_IGN);
  Culprit();
}

SCENARIO(ByOverflowWithNoAlternateStack) {
  const stack_t none = {nullptr, SS_DISABLE, 0};
  sigaltstack(&none, nullptr);
  Handle(SIGSEGV, DoNothing);
  OverflowingCulprit(0);
}

SCENARIO(ByOverflowWithATinyAlternateStack) {
  const stack_t tiny = WatchedStack(2048).description();
  sigaltstack(&tiny, nullptr);
  OverflowingCulprit(0);
}

SCENARIO(AfterAFailedExec) {
  BlockAllSignals();
  Handle(SIGSEGV, SIG_IGN);
  execl("/no/such/program", "none", nullptr);
  Culprit();
}

}  // namespace unspool::test
