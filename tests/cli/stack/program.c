/* Gets into the state that its argument names, and prints "ready". Tests build
 * it in many ways. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, noclone, used))
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("")

static void Ready(void) {
  puts("ready");
  fflush(stdout);
}

FUNCTION void Wait(void) {
  Ready();
  for (char byte; read(0, &byte, 1) != 0;) {
  }
}

static pthread_t Start(void* (*function)(void*), void* argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, argument) != 0) abort();
  return thread;
}

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER,
                                   PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t barrier;

static inline __attribute__((always_inline)) void LockOther(long own) {
  pthread_mutex_lock(&locks[1 - own]); /* line: LockOther */
}

FUNCTION void* Transfer(void* own) {
  prctl(PR_SET_NAME, own != NULL ? "second" : "first");
  pthread_mutex_lock(&locks[(long)own]);
  pthread_barrier_wait(&barrier);
  LockOther((long)own); /* line: Transfer */
  return NULL;
}

FUNCTION void Deadlock(void) {
  pthread_barrier_init(&barrier, NULL, 3);
  Start(Transfer, (void*)0);
  Start(Transfer, (void*)1);
  pthread_barrier_wait(&barrier);
  Wait();
  STAY();
}

FUNCTION void Handler(int signal) {
  Wait();
  _exit(signal);
}

FUNCTION void InHandler(void) {
  const stack_t stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  const struct sigaction action = {.sa_handler = Handler,
                                   .sa_flags = SA_ONSTACK};
  sigaltstack(&stack, NULL);
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
  STAY();
}

FUNCTION void* Sleep(void* unused) {
  pthread_barrier_wait(&barrier);
  for (;;) pause();
  return unused;
}

FUNCTION void Store(volatile int* place) { *place = 1; /* line: Store */ }

FUNCTION void Crash(void) {
  pthread_barrier_init(&barrier, NULL, 2);
  Start(Sleep, NULL);
  pthread_barrier_wait(&barrier);
  Store((int*)24);
  STAY();
}

FUNCTION void CrashHuge(void) {
  char* memory = mmap(NULL, 10UL << 30, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  *memory = 1;
  Crash();
  STAY();
}

static _Atomic int signals_taken;

static void Count(int signal) { signals_taken += signal != 0; }

FUNCTION void CountSignals(void) {
  signal(SIGRTMIN, Count);
  pthread_barrier_init(&barrier, NULL, 1);
  for (int i = 0; i < 3; ++i) Start(Sleep, NULL);
  Wait();
  /* The last may still be on their way to other threads. */
  for (int seen = -1; seen != signals_taken; usleep(100000))
    seen = signals_taken;
  printf("%d\n", signals_taken);
}

FUNCTION void Epoll(void) {
  const int set = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  epoll_ctl(set, EPOLL_CTL_ADD, 0, &event);
  Ready();
  printf("%d\n", epoll_wait(set, &event, 1, -1));
}

FUNCTION void* Outlive(void* main_thread) {
  pthread_join((pthread_t)main_thread, NULL);
  Wait();
  exit(0);
}

FUNCTION void MainExited(void) {
  Start(Outlive, (void*)pthread_self());
  pthread_exit(NULL);
}

/* No signal but SIGKILL ends the wait for a child of vfork. */
FUNCTION void* AwaitChild(void* unused) {
  /* NOLINTBEGIN(bugprone-unsafe-functions,clang-analyzer-*) */
  if (vfork() == 0) {
    Wait();
    _exit(0);
  }
  /* NOLINTEND(bugprone-unsafe-functions,clang-analyzer-*) */
  return unused;
}

FUNCTION void Unstoppable(void) {
  pthread_join(Start(AwaitChild, NULL), NULL);
  puts("joined");
}

static void* Return(void* unused) { return unused; }

FUNCTION void* StartThreads(void* unused) {
  for (;;) pthread_join(Start(Return, NULL), NULL);
  return unused;
}

FUNCTION void Churn(void) {
  Start(StartThreads, NULL);
  Wait();
}

FUNCTION void* ExecSoon(void* unused) {
  usleep(5000);
  execl("/proc/thread-self/exe", "program", "ExecAgain", NULL);
  return unused;
}

FUNCTION void ExecAgain(void) {
  pthread_barrier_init(&barrier, NULL, 1);
  for (int i = 0; i < 30; ++i) Start(Sleep, NULL);
  Start(ExecSoon, NULL);
  Sleep(NULL);
}

FUNCTION void Exec(void) {
  Ready();
  ExecAgain();
}

#ifdef __GLIBC__
FUNCTION void FiberBody(void) {
  Wait();
  exit(0);
}

FUNCTION void OnFiber(void) {
  static ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  makecontext(&fiber, FiberBody, 0);
  setcontext(&fiber);
}
#endif

/* It has no CFI, never returns, and buries its return address. */
void Lost(void);
__asm__(
    ".text; .type Lost, @function; Lost:"
    "mov $257, %ecx; 1: push $0; loop 1b; xor %ebp, %ebp; call Wait; ud2;"
    ".size Lost, . - Lost");

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kStates[] = {
      {"Churn", Churn},
      {"CountSignals", CountSignals},
      {"Crash", Crash},
      {"CrashHuge", CrashHuge},
      {"Deadlock", Deadlock},
      {"Epoll", Epoll},
      {"Exec", Exec},
      {"ExecAgain", ExecAgain},
      {"InHandler", InHandler},
      {"Lost", Lost},
      {"MainExited", MainExited},
      {"Unstoppable", Unstoppable},
#ifdef __GLIBC__
      {"OnFiber", OnFiber},
#endif
  };
  for (size_t i = 0; argc == 2 && i < sizeof kStates / sizeof *kStates; ++i) {
    if (strcmp(argv[1], kStates[i].name) != 0) continue;
    kStates[i].run();
    return 0;
  }
  return 2;
}
