// Prints what _Unwind_Backtrace and its users say of its stacks, in a form that
// does not depend on where things are loaded. It also throws and cancels.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <boost/stacktrace.hpp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <stdexcept>

namespace {

void PrintAddress(uintptr_t pc) {
  Dl_info module = {"/none", nullptr, nullptr, nullptr};
  dladdr(reinterpret_cast<void*>(pc), &module);
  std::printf("%s+%lx", std::strrchr(module.dli_fname, '/'),
              pc - reinterpret_cast<uintptr_t>(module.dli_fbase));
}

_Unwind_Reason_Code PrintFrame(_Unwind_Context* context, void* first_cfa) {
  constexpr int kRbx = 3;
  int is_interrupted = 0;
  const uintptr_t pc = _Unwind_GetIPInfo(context, &is_interrupted);
  PrintAddress(_Unwind_GetIP(context));
  if (pc != 0) {
    auto& first = *static_cast<uintptr_t*>(first_cfa);
    if (first == 0) first = _Unwind_GetCFA(context);
    std::printf(" interrupted %d, at %lx%s", is_interrupted,
                pc - _Unwind_GetRegionStart(context),
                _Unwind_GetGR(context, kRbx) == 0x5eed ? " seeded" : "");
    // The size of a signal frame depends on its alignment.
    if (_Unwind_GetCFA(context) - first < 256)
      std::printf(" cfa %lu", _Unwind_GetCFA(context) - first);
  }
  std::puts("");
  return _URC_NO_REASON;
}

[[gnu::noinline]] void PrintHere() {
  uintptr_t first_cfa = 0;
  std::printf("end %d\n", _Unwind_Backtrace(PrintFrame, &first_cfa));
  std::printf(
      "stopped %d\n",
      _Unwind_Backtrace(
          [](_Unwind_Context*, void*) { return _URC_NORMAL_STOP; }, nullptr));
  for (const boost::stacktrace::frame& frame : boost::stacktrace::stacktrace())
    PrintAddress(reinterpret_cast<uintptr_t>(frame.address()));
  std::puts("");
}

[[gnu::noinline]] void SeedRbx(void (*function)()) {
  register uintptr_t rbx asm("rbx") = 0x5eed;
  asm volatile("" : "+r"(rbx));
  function();
  asm volatile("" : "+r"(rbx));
}

// It takes a trace in the middle of libgcc's own unwinding.
struct Cleanup {
  ~Cleanup() {
    std::puts("cleaned up");
    PrintHere();
  }
};

void* AwaitCancellation(void* /*unused*/) {
  const Cleanup cleanup;
  while (true) pause();
}

}  // namespace

int main() {
  SeedRbx(PrintHere);
  std::signal(SIGUSR1, [](int /*signal*/) { PrintHere(); });
  SeedRbx([] { std::raise(SIGUSR1); });
  try {
    SeedRbx([] {
      const Cleanup cleanup;
      throw std::runtime_error("caught");
    });
  } catch (const std::runtime_error& error) {
    std::puts(error.what());
  }
  try {
    _Unwind_Backtrace(
        [](_Unwind_Context*, void*) -> _Unwind_Reason_Code {
          throw std::runtime_error("thrown through the walk");
        },
        nullptr);
  } catch (const std::runtime_error& error) {
    std::puts(error.what());
  }
  pthread_t thread;
  void* result = nullptr;
  pthread_create(&thread, nullptr, AwaitCancellation, nullptr);
  pthread_cancel(thread);
  pthread_join(thread, &result);
  std::puts(result == PTHREAD_CANCELED ? "cancelled" : "returned");
}
