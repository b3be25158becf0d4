// Crashes in a process that is in no state to report them.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "tests/crash/scenarios/scenario.h"
#include "tests/support/seccomp.h"

namespace unspool::test {
namespace {

std::atomic<int> ready = 0;

[[noreturn, gnu::noinline]] void Idle() {
  ++ready;
  for (;;) pause();
}

void AwaitThreads(int count) {
  while (ready < count) usleep(1000);
}

[[gnu::noinline]] void Crash() {
  WriteToNull();
  StayOnStack();
}

// glibc aborts with the arena's lock held, which it takes once there are
// threads.
SCENARIO(CorruptHeap) {
  InstallHandler();
  std::thread(Idle).detach();
  AwaitThreads(1);
  static void* volatile block = std::malloc(60000);
  std::memset(block, 0xff, malloc_usable_size(block) + 64);
  block = std::malloc(70000);
}

// Any use of the heap by the handler would fault.
SCENARIO(UnreadableHeap) {
  InstallHandler();
  const auto end = reinterpret_cast<uintptr_t>(sbrk(0));
  const uintptr_t start = (end - mallinfo2().arena) & ~uintptr_t{4095};
  mprotect(reinterpret_cast<void*>(start), end - start, PROT_NONE);
  Crash();
}

SCENARIO(LoaderLockHeld) {
  InstallHandler();
  std::thread([] {
    dl_iterate_phdr([](dl_phdr_info*, size_t, void*) -> int { Idle(); },
                    nullptr);
  }).detach();
  AwaitThreads(1);
  Crash();
}

// The library's constructor crashes, inside dlopen.
SCENARIO(InLibrary) {
  InstallHandler();
  if (dlopen(std::getenv("LIBRARY"), RTLD_NOW) == nullptr) std::puts(dlerror());
}

SCENARIO(NoDescriptors) {
  InstallHandler();
  std::thread(Idle).detach();
  AwaitThreads(1);
  const rlimit few = {32, 32};
  setrlimit(RLIMIT_NOFILE, &few);
  while (open("/dev/null", O_RDONLY) >= 0) {
  }
  Crash();
}

SCENARIO(NoMemory) {
  InstallHandler();
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_AS, &none);
  Crash();
}

SCENARIO(ClosedStreams) {
  InstallHandler();
  for (const int descriptor : {0, 1, 2}) close(descriptor);
  Crash();
}

SCENARIO(BlockedStderr) {
  InstallHandler();
  int ends[2];
  if (pipe2(ends, O_NONBLOCK) != 0) return;
  while (write(ends[1], "full", 4) > 0) {
  }
  fcntl(ends[1], F_SETFL, 0);
  dup2(ends[1], STDERR_FILENO);
  Crash();
}

SCENARIO(BrokenStderr) {
  InstallHandler();
  int ends[2];
  if (pipe(ends) != 0) return;
  close(ends[0]);
  dup2(ends[1], STDERR_FILENO);
  Crash();
}

SCENARIO(SandboxKillsForClone) {
  InstallHandler();
  FilterSystemCall(SYS_clone, SECCOMP_RET_KILL_PROCESS);
  Crash();
}

// Its SIGSYS is a fault in the middle of the report.
SCENARIO(ReportFaults) {
  InstallHandler();
  FilterSystemCall(SYS_getdents64, SECCOMP_RET_TRAP);
  Crash();
}

SCENARIO(ChildrenIgnored) {
  InstallHandler();
  std::signal(SIGCHLD, SIG_IGN);
  Crash();
}

SCENARIO(ManyAtOnce) {
  InstallHandler();
  static constexpr int kCount = 8;
  for (int i = 0; i < kCount; ++i) {
    std::thread([] {
      for (++ready; ready < kCount;) {
      }
      Crash();
    }).detach();
  }
  for (;;) pause();
}

// The second crashes once the first is being reported, but has held off the
// question until then.
SCENARIO(SecondDuringReport) {
  InstallHandler();
  std::thread([] {
    const uint64_t question = uint64_t{1} << 32;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &question, nullptr, 8);
    ++ready;
    for (uint64_t pending = 0; pending == 0;)
      syscall(SYS_rt_sigpending, &pending, 8);
    __builtin_trap();  // crash: SecondDuringReport
  }).detach();
  AwaitThreads(1);
  Crash();
}

SCENARIO(OtherThreads) {
  InstallHandler();
  std::thread([] {
    prctl(PR_SET_NAME, "blocks all");
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    Idle();  // crash: OtherThreads
  }).detach();
  std::thread([] {
    prctl(PR_SET_NAME, "deaf) \"\x1b[1m\n\xff");
    const uint64_t all = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, nullptr, sizeof all);
    Idle();
  }).detach();
  AwaitThreads(2);
  Crash();
}

SCENARIO(AfterMainThreadExits) {
  InstallHandler();
  std::thread([main_thread = pthread_self()] {
    pthread_join(main_thread, nullptr);
    Crash();
  }).detach();
  syscall(SYS_exit, 0);
}

[[gnu::noinline]] int Recurse(int depth) {
  return Hidden(depth) < 0 ? 0 : Hidden(Recurse(depth + 1));
}

SCENARIO(OverflowInThread) {
  InstallHandler();
  std::thread([] {
    PrepareThread();
    Hidden(Recurse(0));
  }).join();
}

SCENARIO(InForkedChild) {
  InstallHandler();
  if (fork() == 0) Crash();
  int status = 0;
  wait(&status);
  std::printf("signal %d\n", WTERMSIG(status));
}

SCENARIO(AfterDeletingItself) {
  InstallHandler();
  unlink(program_invocation_name);
  Crash();
}

SCENARIO(RaiseDumpSignal) {
  InstallHandler();
  std::thread(Idle).detach();
  AwaitThreads(1);
  raise(SIGUSR2);  // crash: RaiseDumpSignal
  std::puts("went on");
}

}  // namespace
}  // namespace unspool::test
