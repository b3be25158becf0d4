// The stack walkers that are compared, behind backtrace(3)'s signature.
#ifndef UNSPOOL_BENCH_WALKERS_H_
#define UNSPOOL_BENCH_WALKERS_H_

#include <string>

namespace unspool::bench {

struct Walker {
  // What a walker must return for its time to count.
  enum class Promise {
    kWholeStack,
    // The frames of code that keeps frame pointers; libc's may be lost.
    kFramePointerFrames,
    kNothing,
  };

  std::string name;
  // The file that the code was found to be in.
  std::string library;
  int (*backtrace)(void** pcs, int max);
  Promise promise = Promise::kWholeStack;
  // If set, the walk runs in a signal handler, which stores its ucontext here.
  const void** context = nullptr;
};

// Each fails the run if its function is bound to an unintended library.
Walker Unspool();
Walker UnspoolFromContext();
Walker Libunwind();
Walker LibunwindInHandler();
Walker Glibc();
Walker Abseil();
Walker BlindFramePointerWalk();

// Returns no frames. Its time shows the error of the timing method.
Walker EmptyCall();

}  // namespace unspool::bench

#endif  // UNSPOOL_BENCH_WALKERS_H_
