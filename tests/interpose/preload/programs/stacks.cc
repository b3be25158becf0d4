// Programs with alternate stacks and fibers of their own.
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "tests/interpose/preload/programs/program.h"

namespace unspool::test {
namespace {

const WatchedStack* watched;

void UseAlternateStack(const WatchedStack& stack, int flags = 0) {
  watched = &stack;
  stack_t description = stack.description();
  description.ss_flags = flags;
  Show("sigaltstack", sigaltstack(&description, nullptr));
}

// Room for one signal's frame and a small handler, but not for two frames.
size_t TightSize() { return getauxval(AT_MINSIGSTKSZ) + 1024; }

void WorkOnAlternateStack(int /*signal*/) { Work(); }

void ShowOwnStack(int /*signal*/) {
  stack_t present = {};
  sigaltstack(nullptr, &present);
  Show("runs on it", watched->Contains(&present));
  Show("flags", present.ss_flags);
  Show("changing it", sigaltstack(&present, nullptr) == 0 ? 0 : errno);
}

void RunFiber(void (*body)(), size_t size) {
  const WatchedStack stack(size);
  ucontext_t caller;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = stack.description();
  fiber.uc_link = &caller;
  makecontext(&fiber, body, 0);
  swapcontext(&caller, &fiber);
  Show("fiber was overrun", stack.WasOverrun());
}

[[gnu::noinline]] int Recurse(int depth) {
  volatile char frame[256] = {};
  return Hidden(depth) < 0 ? 0 : Recurse(depth + 1) + frame[0];
}

sigjmp_buf after_overflow;

[[gnu::noinline]] void OverflowAndComeBack() {
  if (sigsetjmp(after_overflow, 1) == 0) Recurse(0);
}

void SurviveOverflows() {
  const WatchedStack stack(64 << 10);
  UseAlternateStack(stack);
  Handle(
      SIGSEGV, [](int) { siglongjmp(after_overflow, 1); }, SA_ONSTACK);
  for (int round = 0; round < 3; ++round) {
    OverflowAndComeBack();
    Show("blocked after an overflow", static_cast<int64_t>(BlockedSignals()));
  }
  Work();
}

}  // namespace

PROGRAM(SmallestAlternateStack) {
  const WatchedStack stack(4096);
  UseAlternateStack(stack);
  Work();
  Show("used", static_cast<int64_t>(stack.UsedSize()));
}

PROGRAM(AlternateStackSetLateAndByNumber) {
  Work();
  const WatchedStack stack(4096);
  const stack_t description = stack.description();
  Show("sigaltstack", syscall(SYS_sigaltstack, &description, nullptr));
  Work();
  Show("used", static_cast<int64_t>(stack.UsedSize()));
}

PROGRAM(AlternateStackDisabled) {
  const stack_t none = {nullptr, SS_DISABLE, 0};
  sigaltstack(&none, nullptr);
  RunFiber([] { Work(); }, 1024);
}

PROGRAM(AlternateStackRefused) {
  char memory[8192];
  for (const stack_t& wrong :
       {stack_t{memory, 0, 100}, stack_t{memory, 77, sizeof memory}})
    Show("error", sigaltstack(&wrong, nullptr) == 0 ? 0 : errno);
}

PROGRAM(BusyHandlerOnTightStack) {
  const WatchedStack stack(TightSize());
  UseAlternateStack(stack);
  Handle(SIGUSR1, WorkOnAlternateStack, SA_ONSTACK);
  raise(SIGUSR1);
  Show("was used", stack.UsedSize() != 0);
  Show("was overrun", stack.WasOverrun());
}

PROGRAM(HandlerSeesItsOwnStack) {
  const WatchedStack stack(64 << 10);
  UseAlternateStack(stack);
  for (const int signal : {SIGUSR1, SIGSEGV, SIGABRT}) {
    for (const int flags : {SA_ONSTACK, 0}) {
      Handle(signal, ShowOwnStack, flags);
      raise(signal);
    }
  }
}

PROGRAM(HandlersNestOnAlternateStack) {
  const WatchedStack stack(64 << 10);
  UseAlternateStack(stack);
  Handle(SIGUSR2, ShowOwnStack, SA_ONSTACK);
  Handle(
      SIGUSR1,
      [](int) {
        volatile char kept[512];
        for (volatile char& byte : kept) byte = 7;
        raise(SIGUSR2);
        Work();
        int sum = 0;
        for (const char byte : kept) sum += byte;
        Show("outer frame", sum);
      },
      SA_ONSTACK);
  raise(SIGUSR1);
}

PROGRAM(AlternateStackThatDisarms) {
  constexpr int kAutoDisarm = INT32_MIN;
  const WatchedStack stack(64 << 10);
  UseAlternateStack(stack, kAutoDisarm);
  Handle(SIGUSR1, ShowOwnStack, SA_ONSTACK);
  raise(SIGUSR1);
  Work();
}

// With no alternate stack, SA_ONSTACK means the thread's own.
PROGRAM(LargeHandlerWithNoAlternateStack) {
  Handle(
      SIGUSR1,
      [](int) {
        char large[2 << 20];
        std::memset(Hidden(+large), 1, sizeof large);
        Work();
        Show("last byte", *Hidden(+large));
      },
      SA_ONSTACK);
  raise(SIGUSR1);
  std::thread(raise, SIGUSR1).join();
}

PROGRAM(HandlerKeepsVectorRegisters) {
  const WatchedStack stack(64 << 10);
  UseAlternateStack(stack);
  static volatile double sink = 1;
  Handle(
      SIGALRM, [](int) { sink = sink * 1.0001; }, SA_ONSTACK);
  ualarm(200, 200);
  double sum = 0;
  for (int i = 0; i < 10000000; ++i) sum += Hidden(i) * 0.5;
  ualarm(0, 0);
  Show("sum", static_cast<int64_t>(sum));
  Show("was interrupted", sink > 1);
}

PROGRAM(SmallFibers) {
  RunFiber([] { Work(); }, 1024);
  std::thread([] { RunFiber([] { Work(); }, 1024); }).join();
}

PROGRAM(CatchesItsOwnOverflows) {
  SurviveOverflows();
  std::thread(SurviveOverflows).join();
}

PROGRAM(AbortHandlerOnTightStack) {
  const WatchedStack stack(TightSize());
  UseAlternateStack(stack);
  static sigjmp_buf after_abort;
  Handle(
      SIGABRT, [](int) {}, SA_ONSTACK);
  raise(SIGABRT);
  Handle(
      SIGABRT, [](int) { siglongjmp(after_abort, 1); }, SA_ONSTACK);
  if (sigsetjmp(after_abort, 1) == 0) std::abort();
  Show("was overrun", watched->WasOverrun());
}

// As a collector that scans from its handler's frame relies on.
PROGRAM(SimultaneousSignalsKeepTheirStacks) {
  static const char* caller;
  const auto show_distance = [](int) {
    const char here = 0;
    Show("is on the thread's stack",
         static_cast<size_t>(caller - &here) < 65536);
  };
  const char here = 0;
  caller = &here;
  Handle(SIGUSR1, show_distance, SA_ONSTACK);
  Handle(SIGUSR2, show_distance);
  BlockAllSignals();
  raise(SIGUSR1);
  raise(SIGUSR2);
  SetRawMask(0);
  caller = nullptr;
}

// As a scheduler that preempts its fibers does.
PROGRAM(HandlerSwitchesFibers) {
  static ucontext_t scheduler;
  static ucontext_t fibers[2];
  static int running;
  Handle(
      SIGUSR1,
      [](int) {
        const volatile int own = running;
        swapcontext(&fibers[own], &scheduler);
        Show("resumes as itself", own == running);
      },
      SA_ONSTACK);
  for (ucontext_t& fiber : fibers) {
    getcontext(&fiber);
    fiber.uc_stack = WatchedStack(64 << 10).description();
    fiber.uc_link = &scheduler;
    makecontext(
        &fiber, [] { raise(SIGUSR1); }, 0);
  }
  static int turn;
  for (; turn < 4; ++turn) {
    running = turn % 2;
    swapcontext(&scheduler, &fibers[running]);
  }
}

}  // namespace unspool::test
