#include "bench/walkers.h"

#include <absl/debugging/stacktrace.h>
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <pthread.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <cstdint>

#include "bench/harness.h"

namespace unspool::bench {
namespace {

using Backtrace = decltype(Walker::backtrace);

constexpr char kUnspoolLibrary[] = "libunspool.so.0";
constexpr char kThisProgram[] = "this program";

// Returns the file name of the library that holds `function`.
template <typename Function>
std::string ConfirmLibrary(const std::string& name, Function* function,
                           const std::string& intended) {
  Dl_info info = {};
  if (dladdr(reinterpret_cast<void*>(function), &info) == 0) {
    Fail(name + " is in no library; expected " + intended);
  }
  const std::string path = info.dli_fname;
  std::string file = path.substr(path.rfind('/') + 1);
  if (!file.starts_with(intended)) {
    Fail(name + " is bound to " + path + ", not to " + intended);
  }
  return file;
}

// libunwind exports backtrace and _Unwind_* too. Linking to it would hand it
// the work of glibc and libgcc, so each is asked for by library.
Walker FromLibrary(const char* name, const char* soname, const char* symbol) {
  const auto function =
      reinterpret_cast<Backtrace>(dlsym(LoadOrFail(soname), symbol));
  return {name, ConfirmLibrary(symbol, function, soname), function};
}

const void* context;

int WalkContext(void** pcs, int max) {
  return unspool_backtrace_context(context, pcs, max);
}

Backtrace unw_backtrace;

// Its fast walk takes no context, so profilers go through the signal frame.
int WalkThroughHandler(void** pcs, int max) {
  // This function, the handler and the trampoline.
  constexpr int kExtra = 3;
  const int count = std::max(unw_backtrace(pcs, max), kExtra);
  std::copy(pcs + kExtra, pcs + count, pcs);
  return count - kExtra;
}

// abseil leaves out the function that calls it, which is this one.
int WalkWithAbseil(void** pcs, int max) {
  int count = absl::GetStackTrace(pcs, max, 0);
  benchmark::DoNotOptimize(count);  // Rules out a tail call.
  return count;
}

uintptr_t FindStackEnd() {
  pthread_attr_t attributes;
  void* base = nullptr;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0 ||
      pthread_attr_getstack(&attributes, &base, &size) != 0) {
    Fail("cannot find the thread's stack");
  }
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uintptr_t>(base) + size;
}

// Checks only what keeps it from faulting: each record lies further out than
// the last, and on the stack.
int WalkFramePointers(void** pcs, int max) {
  struct FrameRecord {
    const FrameRecord* caller;
    void* return_address;
  };
  thread_local const auto* const last =
      reinterpret_cast<const FrameRecord*>(FindStackEnd()) - 1;
  const FrameRecord* const limit = last;
  const auto* record = static_cast<FrameRecord*>(__builtin_frame_address(0));
  int count = 0;
  while (count < max) {
    pcs[count++] = record->return_address;
    if (record->caller <= record || record->caller > limit) break;
    record = record->caller;
  }
  return count;
}

}  // namespace

Walker Unspool() {
  return {
      "unspool",
      ConfirmLibrary("unspool_backtrace", unspool_backtrace, kUnspoolLibrary),
      unspool_backtrace};
}

Walker UnspoolFromContext() {
  return {"unspool_context",
          ConfirmLibrary("unspool_backtrace_context", unspool_backtrace_context,
                         kUnspoolLibrary),
          WalkContext, Walker::Promise::kWholeStack, &context};
}

Walker Libunwind() {
  return FromLibrary("libunwind", "libunwind.so.8", "unw_backtrace");
}

Walker LibunwindInHandler() {
  const Walker plain = Libunwind();
  unw_backtrace = plain.backtrace;
  return {"libunwind_signal", plain.library, WalkThroughHandler,
          Walker::Promise::kWholeStack, &context};
}

Walker Glibc() {
  // glibc leaves the walk to libgcc, whose calls to itself can be interposed.
  for (const char* symbol : {"_Unwind_Backtrace", "_Unwind_Find_FDE"}) {
    ConfirmLibrary(symbol, dlsym(RTLD_DEFAULT, symbol), LIBGCC_S_SO);
  }
  return FromLibrary("glibc", LIBC_SO, "backtrace");
}

Walker Abseil() {
  return {"abseil",
          ConfirmLibrary("absl::GetStackTrace", absl::GetStackTrace,
                         "libabsl_stacktrace.so"),
          WalkWithAbseil, Walker::Promise::kFramePointerFrames};
}

Walker BlindFramePointerWalk() {
  return {"blind_fp_walk", kThisProgram, WalkFramePointers,
          Walker::Promise::kFramePointerFrames};
}

Walker EmptyCall() {
  return {"empty_call", kThisProgram, [](void**, int) { return 0; },
          Walker::Promise::kNothing};
}

}  // namespace unspool::bench
