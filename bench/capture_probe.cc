// Preloaded into a real program, whose main thread then captures with unspool
// and with libunwind: at every malloc, or with PROBE=timer in a timer's
// handler. With PROBE=id, unspool gives a stack ID at every malloc. At exit it
// prints captures, frames, wrong traces, whole ones, and the nanoseconds of
// unspool and of libunwind.
#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <span>
#include <string_view>

extern "C" void* __libc_malloc(size_t size);

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxFrames = 512;
constexpr size_t kMaxSamples = 1 << 16;

struct Contender {
  std::span<void* const> trace() const {
    return {pcs, static_cast<size_t>(count)};
  }

  int (*backtrace)(void** pcs, int max);
  Clock::duration time = {};
  int count = 0;
  void* pcs[kMaxFrames] = {};
  size_t sample_count = 0;
  Clock::duration samples[kMaxSamples] = {};
};

Contender ours = {unspool_backtrace};
Contender theirs = {nullptr};
// What reading the clock costs.
Contender nothing = {[](void**, int) { return 0; }};
long captures = 0;
long frames = 0;
long wrong = 0;
long whole = 0;
[[gnu::tls_model("initial-exec")]] thread_local bool probes_malloc = false;

[[gnu::noipa]] Clock::duration Time(Contender& contender) {
  const Clock::time_point start = Clock::now();
  contender.count = contender.backtrace(contender.pcs, kMaxFrames);
  return Clock::now() - start;
}

// From one call site, so that the traces can be the same.
[[gnu::noinline]] void ProbeMalloc() {
  // The first to run fetches the stack for the other.
  Contender* const order[] = {&nothing, captures % 2 == 0 ? &ours : &theirs,
                              captures % 2 == 0 ? &theirs : &ours};
  // Lets the program's own work drain.
  Clock::now();
#pragma GCC unroll 1
  for (Contender* contender : order) contender->time += Time(*contender);
  if (ours.backtrace != unspool_backtrace)
    ours.count =
        unspool_stack_frames(ours.count, ours.pcs, nullptr, kMaxFrames);
  ++captures;
  frames += ours.count;
  ++whole;
  wrong += !std::ranges::equal(ours.trace(), theirs.trace());
}

timer_t timer;
const void* interrupted;
void* root;

void ArmTimer() {
  const itimerspec once = {{}, {0, 300'000}};
  timer_settime(timer, 0, &once, nullptr);
}

// libgcc is the judge, as far as it gets: it stops at code with no CFI.
void CheckOurTrace() {
  void* pcs[kMaxFrames];
  void** const end = pcs + backtrace(pcs, kMaxFrames);
  void** const start = std::find(pcs, end, ours.pcs[0]);
  ++captures;
  frames += ours.count;
  wrong += start == end || end - start > ours.count ||
           !std::equal(start, end, ours.pcs);
  whole += ours.count == kMaxFrames || ours.pcs[ours.count - 1] == root;
}

// Each sample goes to one unwinder, so that neither warms the caches for the
// other.
void OnTimer(int /*signal*/, siginfo_t* /*info*/, void* context) {
  static size_t turn = 0;
  Contender& contender = turn++ % 2 == 0 ? ours : theirs;
  interrupted = context;
  Clock::now();
  nothing.samples[nothing.sample_count++] = Time(nothing);
  contender.samples[contender.sample_count++] = Time(contender);
  if (&contender == &ours) {
    CheckOurTrace();
  } else {
    void* unwanted[kMaxFrames];
    backtrace(unwanted, kMaxFrames);
  }
  if (turn < kMaxSamples) ArmTimer();
}

void StartTimer() {
  // It loads libgcc.
  backtrace(&root, 1);
  ours.backtrace = [](void** pcs, int max) {
    return unspool_backtrace_context(interrupted, pcs, max);
  };
  struct sigaction action = {};
  action.sa_sigaction = OnTimer;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGRTMIN + 5;
  event._sigev_un._tid = gettid();
  if (sigaction(event.sigev_signo, &action, nullptr) != 0 ||
      timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
    std::abort();
  ArmTimer();
}

double NanosecondsOf(Contender& contender) {
  if (contender.sample_count == 0)
    return static_cast<double>(contender.time.count()) /
           static_cast<double>(captures);
  Clock::duration* const middle =
      contender.samples + contender.sample_count / 2;
  std::nth_element(contender.samples, middle,
                   contender.samples + contender.sample_count);
  return static_cast<double>(middle->count());
}

void Finish() {
  probes_malloc = false;
  if (nothing.sample_count != 0) timer_delete(timer);
  std::fprintf(stderr, "%ld %ld %ld %ld %f %f\n", captures, frames, wrong,
               whole, NanosecondsOf(ours) - NanosecondsOf(nothing),
               NanosecondsOf(theirs) - NanosecondsOf(nothing));
}

int (*real_main)(int, char**, char**);

int ProbedMain(int argc, char** argv, char** environment) {
  theirs.backtrace = reinterpret_cast<decltype(theirs.backtrace)>(
      dlsym(dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL), "unw_backtrace"));
  if (theirs.backtrace == nullptr || unspool_prepare() != 0) std::abort();
  std::atexit(Finish);
  const char* const mode = std::getenv("PROBE");
  if (mode != nullptr && std::string_view(mode) == "timer") {
    Time(theirs);
    StartTimer();
    root = theirs.trace().back();
  } else {
    // A tail call, which adds no frame.
    if (mode != nullptr && std::string_view(mode) == "id")
      ours.backtrace = [](void**, int) {
        return static_cast<int>(unspool_current_stack());
      };
    probes_malloc = true;
  }
  return real_main(argc, argv, environment);
}

}  // namespace

// A constructor would run below another root than main does.
extern "C" int __libc_start_main(int (*main)(int, char**, char**), int argc,
                                 char** argv, void* start, void* finish,
                                 void* loader_finish, void* stack_end) {
  real_main = main;
  return reinterpret_cast<decltype(&__libc_start_main)>(
      dlsym(RTLD_NEXT, "__libc_start_main"))(ProbedMain, argc, argv, start,
                                             finish, loader_finish, stack_end);
}

extern "C" void* malloc(size_t size) noexcept {
  if (probes_malloc) {
    probes_malloc = false;
    ProbeMalloc();
    probes_malloc = true;
  }
  return __libc_malloc(size);
}
