// Programs that make and end threads in every way.
#include <aio.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <threads.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "tests/interpose/preload/programs/program.h"

namespace unspool::test {
namespace {

sem_t finished;

sigevent WorkInNewThread() {
  sem_init(&finished, 0, 0);
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_value.sival_int = 42;
  event.sigev_notify_function = [](sigval value) {
    Work();
    Show("value", value.sival_int);
    Show("blocked in it", static_cast<int64_t>(BlockedSignals()));
    sem_post(&finished);
  };
  return event;
}

void AwaitWork() {
  while (sem_wait(&finished) != 0) {
  }
  Work();
  // glibc asks all threads to follow, by the sampler's signal.
  Show("setuid", setuid(getuid()));
}

struct ShowsItsEnd {
  ~ShowsItsEnd() { Show("was unwound", 1); }
};

}  // namespace

PROGRAM(TimerStartsTheFirstThread) {
  sigevent event = WorkInNewThread();
  timer_t timer;
  Show("timer_create", timer_create(CLOCK_MONOTONIC, &event, &timer));
  const itimerspec soon = {{}, {0, 1}};
  timer_settime(timer, 0, &soon, nullptr);
  AwaitWork();
}

PROGRAM(AioStartsTheFirstThread) {
  char byte = 0;
  aiocb request = {};
  request.aio_fildes = open("/dev/zero", O_RDONLY);
  request.aio_buf = &byte;
  request.aio_nbytes = 1;
  request.aio_sigevent = WorkInNewThread();
  Show("aio_read", aio_read(&request));
  AwaitWork();
}

PROGRAM(C11Thread) {
  thrd_t thread;
  const auto body = [](void*) {
    Work();
    return -7;
  };
  int result = 0;
  thrd_create(&thread, body, nullptr);
  thrd_join(thread, &result);
  Show("result", result);
}

PROGRAM(RawCloneThread) {
  static std::atomic<int> turns;
  const WatchedStack stack(2048);
  const stack_t memory = stack.description();
  const auto body = [](void*) {
    while (turns < 20000000) turns.store(turns + 1, std::memory_order_relaxed);
    return 0;
  };
  clone(body, static_cast<char*>(memory.ss_sp) + memory.ss_size,
        CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD,
        nullptr);
  while (turns < 20000000) Spin(100);
  Show("was overrun", stack.WasOverrun());
}

PROGRAM(SmallestThreadStack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
  const auto body = [](void*) -> void* {
    Work();
    return nullptr;
  };
  pthread_t thread;
  Show("pthread_create", pthread_create(&thread, &attributes, body, nullptr));
  pthread_join(thread, nullptr);
  pthread_attr_setstacksize(&attributes, size_t{1} << 60);
  Show("too large", pthread_create(&thread, &attributes, body, nullptr));
}

PROGRAM(ThreadsAreCancelledAndExit) {
  pthread_t thread;
  void* result = nullptr;
  const auto cancelled = [](void*) -> void* {
    const ShowsItsEnd end;
    for (;; pthread_testcancel()) Spin(100);
  };
  pthread_create(&thread, nullptr, cancelled, nullptr);
  Work();
  pthread_cancel(thread);
  pthread_join(thread, &result);
  Show("was cancelled", result == PTHREAD_CANCELED);
  const auto exits = [](void* value) -> void* {
    const ShowsItsEnd end;
    pthread_exit(value);
  };
  pthread_create(&thread, nullptr, exits, &finished);
  pthread_join(thread, &result);
  Show("has its result", result == &finished);
}

SCENARIO(MainThreadExitsFirst) {
  std::atexit([] {
    Work();
    Show("exits", 1);
  });
  std::thread([] { Work(); }).detach();
  pthread_exit(nullptr);
}

PROGRAM(ChangesItsUserAmongBusyThreads) {
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) thread = std::jthread([] { Work(); });
  int failures = 0;
  for (int i = 0; i < 20; ++i) failures += setgid(getgid()) != 0;
  Show("failures", failures);
}

PROGRAM(ManyShortThreadsLeakNothing) {
  const auto size_after_threads = [] {
    for (int i = 0; i < 200; ++i) std::thread([] { Spin(100); }).join();
    return std::stol(StatusLine("VmSize:").substr(7));
  };
  const int64_t first_kib = size_after_threads();
  // That is 10 KiB for each, and less than any stack of ours.
  Show("has grown", size_after_threads() - first_kib > 2000);
}

PROGRAM(ThreadsGetNoArena) {
  const auto body = [](void*) -> void* {
    Work();
    return nullptr;
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, body, nullptr);
  pthread_join(thread, nullptr);
  char text[1 << 16] = {};
  FILE* file = fmemopen(text, sizeof text - 1, "w");
  malloc_info(0, file);
  std::fclose(file);
  Show("has a second arena",
       std::string_view(text).find("<heap nr=\"1\"") != std::string_view::npos);
}

// The kernel refuses this to a process that has a second thread.
PROGRAM(StaysSingleThreaded) {
  int failures = 0;
  for (int i = 0; i < 200; ++i) {
    Spin(100);
    failures += unshare(CLONE_THREAD) != 0;
  }
  Show("failures", failures);
}

}  // namespace unspool::test
