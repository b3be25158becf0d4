// Programs whose allocations and calls are known.
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cfenv>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "tests/crash/scenarios/scenario.h"
#include "tests/support/seccomp.h"

namespace unspool::test {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

void* Keep(void* block) {
  asm volatile("" : : "r"(block) : "memory");
  return block;
}

void InThreads(int count, void* (*body)(void*)) {
  pthread_t threads[16];
  for (int i = 0; i < count; ++i)
    pthread_create(&threads[i], nullptr, body, nullptr);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], nullptr);
}

// Each takes 1,024 bytes by one call, and leaks that or gives it back.
#define WAY(name, allocate, release)     \
  [[gnu::noipa]] void name(bool leaks) { \
    void* block = nullptr;               \
    Keep(block = (allocate));            \
    if (!leaks) (release);               \
    StayOnStack();                       \
  }
constexpr std::align_val_t kAligned{64};
WAY(ByMalloc, malloc(1024), free(block))
WAY(ByCalloc, calloc(4, 256), free(block))
WAY(ByRealloc, realloc(Hidden(block), 1024), free(block))
WAY(ByArray, reallocarray(block, 4, 256), free(block))
WAY(ByAlignedAlloc, aligned_alloc(64, 1024), free(block))
WAY(ByMemalign, memalign(64, 1024), free(block))
WAY(ByPosix, posix_memalign(&block, 64, 1024) == 0 ? block : nullptr,
    free(block))
WAY(ByValloc, valloc(1024), free(block))
WAY(ByNew, operator new(1024), operator delete(block))
WAY(BySized, operator new(1024), operator delete(block, 1024))
WAY(ByBrackets, operator new[](1024), operator delete[](block))
WAY(ByNothrow, operator new(1024, std::nothrow),
               operator delete(block, std::nothrow))
WAY(ByAlignedNew, operator new(1024, kAligned),
                  operator delete(block, kAligned))

[[gnu::constructor]] void BeforeMain() { Keep(malloc(77)); }

SCENARIO(EveryWay) {
  for (const auto way : {ByMalloc, ByCalloc, ByRealloc, ByArray, ByAlignedAlloc,
                         ByMemalign, ByPosix, ByValloc, ByNew, BySized,
                         ByBrackets, ByNothrow, ByAlignedNew}) {
    for (int i = 0; i < Hidden(10); ++i) way(i < 3);
  }
}

[[gnu::noipa]] void Leak(size_t size) { Keep(malloc(size)); }
[[gnu::noipa]] void* Hold(size_t size) { return Keep(malloc(size)); }
[[gnu::noipa]] void Churn(size_t size) {
  free(Keep(malloc(size)));
  StayOnStack();
}
[[gnu::noipa]] void ChurnLarge() {
  free(Keep(malloc(100000)));
  StayOnStack();
}

SCENARIO(Peak) {
  Leak(1'000'000);
  void* const held = Hold(8'000'000);
  Churn(2'000'000);
  free(held);
  Leak(4'000'000);
  Churn(3'000'000);
}

// In step, so that a sampler with a fixed stride would go wrong.
SCENARIO(Mixture) {
  for (int i = 0; i < 10000; ++i) {
    for (int j = 0; j < 200; ++j) Churn(16);
    Leak(896);
    if (i % 4 == 0) ChurnLarge();
  }
}

SCENARIO(Failures) {
  std::feclearexcept(FE_ALL_EXCEPT);
  const size_t huge = Hidden(SIZE_MAX / 2);
  void* const held = Hold(5000);
  Require(realloc(Hidden(held), huge) == nullptr && errno == ENOMEM);
  Require(Keep(calloc(huge, 4)) == nullptr &&
          Keep(reallocarray(nullptr, huge, 4)) == nullptr);
  try {
    Keep(operator new(huge));
    std::abort();
  } catch (const std::bad_alloc&) {
    errno = EDOM;
  }
  for (int i = 0; i < 100; ++i) Churn(1000);
  Require(errno == EDOM && std::fetestexcept(FE_ALL_EXCEPT) == 0);
}

// Blocks change hands, and so addresses are used again by other threads at
// once.
std::atomic<void*> passed_block;

SCENARIO(Threads) {
  InThreads(4, [](void*) -> void* {
    for (int i = 0; i < 100000; ++i)
      free(realloc(passed_block.exchange(Hold(100)), 200 + i % 64));
    Leak(1000);
    return nullptr;
  });
  free(passed_block);
}

SCENARIO(ManyLiveBlocks) {
  static void* blocks[200000];
  for (void*& block : blocks) block = Hold(64);
  for (void* block : blocks) free(block);
}

SCENARIO(InHandlers) {
  std::signal(SIGALRM, [](int) { Churn(300); });
  // glibc's own locks are not taken for blocks that it has cached.
  Churn(300);
  Churn(40);
  ualarm(200, 200);
  for (int i = 0; i < 300000; ++i) Churn(40);
  ualarm(0, 0);
}

SCENARIO(OnSmallFiber) {
  static ucontext_t fiber;
  static ucontext_t back;
  constexpr size_t kSize = 8192;
  auto* memory = static_cast<char*>(
      mmap(nullptr, 2 * kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(memory + kSize, kSize, PROT_READ | PROT_WRITE);
  Churn(1);
  getcontext(&fiber);
  fiber.uc_stack = {memory + kSize, 0, kSize};
  fiber.uc_link = &back;
  makecontext(
      &fiber, [] { Leak(4321); }, 0);
  swapcontext(&back, &fiber);
}

SCENARIO(Forks) {
  void* const inherited = Hold(3000);
  Leak(1000);
  if (fork() == 0) {
    free(inherited);
    Leak(20000);
    _exit(0);
  }
  wait(nullptr);
  Keep(inherited);
}

SCENARIO(ForksMany) {
  Churn(1);
  for (int i = 0; i < 40; ++i) {
    if (fork() == 0) _exit(Hold(70000) == nullptr);
    wait(nullptr);
  }
}

SCENARIO(Execs) {
  Hold(9'000'000);
  execl("/proc/self/exe", "events", "Forks", nullptr);
}

SCENARIO(IsKilled) {
  Leak(123456);
  for (pthread_t thread[3]; pthread_t & each : thread)
    pthread_create(
        &each, nullptr,
        [](void*) -> void* {
          for (;;) Churn(8);
        },
        nullptr);
  usleep(20000);
  free(Hold(1'000'000));
  raise(SIGKILL);
}

SCENARIO(Sandboxed) {
  void* const held = Hold(1000);
  FilterSystemCall(SYS_timer_create, SECCOMP_RET_KILL_PROCESS);
  free(held);
  Leak(2000);
}

// $TARGET is "self" or "parent".
SCENARIO(Serves) {
  void* const held = Hold(700000);
  kill(std::getenv("TARGET")[0] == 's' ? getpid() : getppid(), SIGUSR2);
  while (access(std::getenv("SNAPSHOT"), F_OK) != 0) usleep(1000);
  free(held);
}

SCENARIO(Daemon) {
  Hold(500000);
  usleep(600000);
  Leak(1000);
}

// The first instruction belongs to what is inlined.
int tally = 0;
[[gnu::always_inline]] inline void CountedInline() { ++tally; }
[[gnu::noipa]] void CountedA() { CountedInline(); }
[[gnu::noipa]] void CountedB() { tally += 2; }
[[gnu::noipa]] void CountedC() { tally += 3; }
[[gnu::noipa]] void CountedD() { tally += 4; }
[[gnu::noipa]] void CountedE() { tally += 5; }
// The kernel would refuse this one's uprobe, and the others' with it.
[[gnu::naked, gnu::noipa]] void CountedF() { asm("lock; orl $0, (%rsp); ret"); }

[[gnu::noipa]] void Repeat(void (*function)(), int times) {
  // No burst outlasts the smallest ring.
  for (int i = 0; i < times; ++i) {
    function();
    if (i % 10 == 9) usleep(1000);
  }
}

void* CallsFromThread(void* /*unused*/) {
  Repeat(CountedA, 30);
  return nullptr;
}

SCENARIO(Calls) {
  Repeat(CountedA, 100);
  for (const auto function : {CountedB, CountedC, CountedD, CountedE, CountedF})
    Repeat(function, 7);
  InThreads(2, CallsFromThread);
  if (fork() == 0) {
    Repeat(CountedA, 11);
    execl("/proc/self/exe", "events", "CallsOnce", nullptr);
  }
  wait(nullptr);
}

SCENARIO(CallsOnce) { CountedA(); }

SCENARIO(CallsWhileUnread) {
  kill(getppid(), SIGSTOP);
  for (int i = 0; i < 5000; ++i) CountedA();
  kill(getppid(), SIGCONT);
}

SCENARIO(CallsWhenTold) {
  std::puts("ready");
  std::fflush(stdout);
  while (access(std::getenv("GO"), F_OK) != 0) usleep(1000);
  usleep(100000);
  Repeat(CountedB, 25);
}

// A thread that is older than the plugin calls it too. The variables hold
// paths.
void (*plugin_function)();
pthread_barrier_t turn;

SCENARIO(CallsPlugins) {
  pthread_barrier_init(&turn, nullptr, 2);
  pthread_t thread;
  pthread_create(
      &thread, nullptr,
      [](void*) -> void* {
        for (;; pthread_barrier_wait(&turn)) {
          pthread_barrier_wait(&turn);
          Repeat(plugin_function, 20);
        }
      },
      nullptr);
  for (const char* name : {"FIRST", "SECOND", "THIRD"}) {
    void* const plugin = dlopen(std::getenv(name), RTLD_NOW);
    plugin_function = reinterpret_cast<void (*)()>(dlsym(plugin, "Entry"));
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    dlclose(plugin);
  }
}

}  // namespace
}  // namespace unspool::test
