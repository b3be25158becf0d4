// Preloaded into a real program. Each malloc of its main thread captures with
// unspool and with libunwind, times both and compares the traces.
#include <dlfcn.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

extern "C" void* __libc_malloc(size_t size);

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxFrames = 256;

struct Contender {
  int (*backtrace)(void** pcs, int max);
  Clock::duration time = {};
  int count = 0;
  void* pcs[kMaxFrames] = {};
};

Contender ours = {unspool_backtrace};
Contender theirs = {nullptr};
// What reading the clock costs.
Contender nothing = {[](void**, int) { return 0; }};
long captures = 0;
long frames = 0;
long differences = 0;
[[gnu::tls_model("initial-exec")]] thread_local bool is_probing = false;

[[gnu::noipa]] void Time(Contender& contender) {
  const Clock::time_point start = Clock::now();
  contender.count = contender.backtrace(contender.pcs, kMaxFrames);
  contender.time += Clock::now() - start;
}

// From one call site, so that the traces can be the same.
[[gnu::noinline]] void Probe() {
  // The first to run fetches the stack for the other.
  Contender* const order[] = {&nothing, captures % 2 == 0 ? &ours : &theirs,
                              captures % 2 == 0 ? &theirs : &ours};
  // Lets the program's own work drain.
  Clock::now();
#pragma GCC unroll 1
  for (Contender* contender : order) Time(*contender);
  ++captures;
  frames += ours.count;
  differences += !std::equal(ours.pcs, ours.pcs + ours.count, theirs.pcs,
                             theirs.pcs + theirs.count);
}

[[gnu::constructor]] void Start() {
  theirs.backtrace = reinterpret_cast<decltype(theirs.backtrace)>(
      dlsym(dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL), "unw_backtrace"));
  if (theirs.backtrace == nullptr || unspool_prepare() != 0) std::abort();
  is_probing = true;
}

[[gnu::destructor]] void Finish() {
  is_probing = false;
  const auto nanoseconds = [](const Contender& contender) {
    return std::chrono::nanoseconds(contender.time - nothing.time).count();
  };
  std::fprintf(stderr, "%ld %ld %ld %ld %ld\n", captures, frames, differences,
               nanoseconds(ours), nanoseconds(theirs));
}

}  // namespace

extern "C" void* malloc(size_t size) noexcept {
  if (is_probing) {
    is_probing = false;
    Probe();
    is_probing = true;
  }
  return __libc_malloc(size);
}
