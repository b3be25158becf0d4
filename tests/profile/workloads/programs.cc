// Programs whose profiles are known.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "tests/crash/scenarios/scenario.h"
#include "tests/profile/workloads/spin.h"
#include "tests/support/seccomp.h"

SPINNER(Seventy)
SPINNER(Twenty)
SPINNER(Ten)
SPINNER(Before)
SPINNER(After)
SPINNER(InWorker)
SPINNER(InChild)

extern "C" [[gnu::noinline]] void Deep(int depth, int64_t microseconds) {
  depth == 0 ? Twenty(microseconds) : Deep(depth - 1, microseconds);
  unspool::test::StayOnStack();
}

extern "C" [[gnu::noinline]] void Sleeping() {
  for (timespec left = {0, 300000000}; nanosleep(&left, &left) != 0;) {
  }
}

extern "C" [[gnu::noinline]] void TouchPages(volatile char* pages,
                                             size_t count) {
  for (size_t i = 0; i < count; ++i)
    pages[i * 4096 + 24] = 1;  // profile: Touch
}

namespace unspool::test {
namespace {

constexpr int64_t kAWhile = 150000;

// The twenty has a stack that costs more to sample.
SCENARIO(Split) {
  for (int round = 0; round < 5; ++round) {
    Seventy(210000);
    Deep(300, 60000);
    Ten(30000);
  }
}

SCENARIO(TooDeep) { Deep(2000, kAWhile); }

SCENARIO(Threads) {
  Before(kAWhile);
  std::thread([] {
    prctl(PR_SET_NAME, "worker");
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    if (setuid(getuid()) != 0) std::abort();
    InWorker(kAWhile);
  }).join();
  After(kAWhile);
}

SCENARIO(ShortThreads) {
  int64_t total = 0;
  for (int i = 0; i < 400; ++i) {
    std::thread([&] {
      const int64_t start = CpuMicroseconds();
      InWorker(1000);
      total += CpuMicroseconds() - start;
    }).join();
  }
  std::printf("%ld\n", static_cast<long>(total));
}

// It does all that is known to upset a profiler, and checks that none shows.
SCENARIO(Rude) {
  static volatile sig_atomic_t own_ticks = 0;
  Before(kAWhile);
  if (open("/dev/null", O_RDONLY) != 3) std::abort();
  closefrom(3);
  std::signal(SIGPROF, [](int) { own_ticks = 1; });
  const itimerval often = {{0, 5000}, {0, 5000}};
  setitimer(ITIMER_PROF, &often, nullptr);
  errno = EDOM;
  After(kAWhile);
  if (errno != EDOM || own_ticks == 0) std::abort();
}

SCENARIO(TimerThread) {
  static std::atomic<bool> has_ended;
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_notify_function = [](sigval) {
    InWorker(kAWhile);
    pthread_key_t key;
    pthread_key_create(&key, [](void*) {
      InChild(kAWhile);
      has_ended = true;
    });
    pthread_setspecific(key, &has_ended);
  };
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  const itimerspec soon = {{}, {0, 1}};
  timer_settime(timer, 0, &soon, nullptr);
  while (!has_ended) usleep(1000);
  After(kAWhile);
}

SCENARIO(SandboxesItself) {
  FilterSystemCall(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS);
  FilterSystemCall(SYS_socket, SECCOMP_RET_KILL_PROCESS);
  Before(kAWhile);
  std::thread(InWorker, kAWhile).join();
  int status = 0;
  if (fork() == 0) _exit(0);
  if (wait(&status) < 0 || status != 0) std::abort();
}

// Runs $COMMAND where perf_event_open is refused.
SCENARIO(ForbidsPerf) {
  FilterSystemCall(SYS_perf_event_open, SECCOMP_RET_ERRNO | EACCES);
  execl("/bin/sh", "sh", "-c", std::getenv("COMMAND"), nullptr);
}

// Each is closed before the next is loaded in its place.
SCENARIO(Libraries) {
  for (const std::string name : {"first", "other"}) {
    void* library = dlopen(
        (std::getenv("FOLDER") + ("/" + name) + ".so").c_str(), RTLD_NOW);
    void* entry = dlsym(library, "run");
    std::printf("%p\n", entry);
    for (const int64_t end =
             CpuMicroseconds() + (name == "first" ? 300000 : 100000);
         CpuMicroseconds() < end;)
      reinterpret_cast<void (*)()>(entry)();
    dlclose(library);
  }
}

SCENARIO(Forks) {
  Before(kAWhile);
  const pid_t child = fork();
  if (child == 0) {
    InChild(kAWhile);
    _exit(0);
  }
  std::printf("%d\n", child);
  waitpid(child, nullptr, 0);
}

// As $END says.
SCENARIO(Ends) {
  Before(kAWhile);
  const std::string end = std::getenv("END");
  if (end == "crash") *Hidden<volatile int*>(nullptr) = 1;
  if (end == "kill") raise(SIGKILL);
  if (end == "exec")
    execl(program_invocation_name, program_invocation_name, "AfterExec",
          nullptr);
  if (end == "wait") {
    std::puts("ready");
    std::fflush(stdout);
    sleep(60);
  }
  _exit(3);
}

SCENARIO(AfterExec) { After(kAWhile); }

SCENARIO(Waits) {
  Before(100000);
  Sleeping();
}

SCENARIO(Faults) {
  constexpr size_t kCount = 4096;
  auto* pages = static_cast<char*>(mmap(nullptr, kCount * 4096, PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(pages, kCount * 4096, MADV_NOHUGEPAGE);
  std::printf("%p\n", static_cast<void*>(pages));
  for (int round = 0; round < 50; ++round) {
    TouchPages(pages, kCount);
    madvise(pages, kCount * 4096, MADV_DONTNEED);
  }
}

// With nobody reading, the ring fills.
SCENARIO(StopsTheCollector) {
  kill(getppid(), SIGSTOP);
  Deep(1000, 500000);
  kill(getppid(), SIGCONT);
}

}  // namespace
}  // namespace unspool::test
