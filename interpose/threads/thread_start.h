// Gives a new thread an alternate stack before its start routine runs.
//
// The thread calls neither malloc nor any function that a sanitizer intercepts.
// A first malloc would give it an arena, and a sanitizer that stands in front
// of us does not know the thread until its own start routine has run.
#ifndef UNSPOOL_INTERPOSE_THREADS_THREAD_START_H_
#define UNSPOOL_INTERPOSE_THREADS_THREAD_START_H_

#include "base/os/signal_stack.h"

namespace unspool::interpose {

// It waits at the top of the new thread's alternate stack, as yet unused.
template <typename Result>
struct ThreadStart {
  Result (*routine)(void*);
  void* argument;
  void (*prepare)(AlternateStack&);

  static ThreadStart& In(AlternateStack& stack) {
    return reinterpret_cast<ThreadStart*>(&stack)[-1];
  }

  static Result Run(void* given) {
    AlternateStack& stack = *static_cast<AlternateStack*>(given);
    const ThreadStart start = In(stack);
    start.prepare(stack);
    // A tail call, so that this function is in no trace.
    return start.routine(start.argument);
  }
};

// Calls create(routine, argument), which returns 0 for success. The new thread
// first calls prepare(*stack), which installs it. With no stack, it does not.
template <typename Result, typename Create>
int StartThread(AlternateStack* stack, void (*prepare)(AlternateStack&),
                Result (*routine)(void*), void* argument, Create create) {
  if (stack == nullptr) return create(routine, argument);
  ThreadStart<Result>::In(*stack) = {routine, argument, prepare};
  const int error = create(ThreadStart<Result>::Run, stack);
  if (error != 0) stack->Unmap();
  return error;
}

}  // namespace unspool::interpose

#endif  // UNSPOOL_INTERPOSE_THREADS_THREAD_START_H_
