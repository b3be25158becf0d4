// Stands in front of the calls that start threads, to run OnThreadStart first.
#include <pthread.h>
#include <threads.h>

#include <cstdlib>

#include "base/next_definition.h"
#include "cli/preload/hooks.h"

namespace unspool::preload {
namespace {

template <typename Result>
struct Start {
  Result (*routine)(void*);
  void* argument;
};

template <typename Result>
Result RunThread(void* allocated) {
  const Start<Result> start = *static_cast<Start<Result>*>(allocated);
  std::free(allocated);
  OnThreadStart();
  // A tail call, so that this function is in no trace.
  return start.routine(start.argument);
}

// Calls create(routine, argument), which returns 0 for success, with ours.
template <typename Result, typename Create>
int StartThread(Result (*routine)(void*), void* argument, Create create) {
  auto* start = static_cast<Start<Result>*>(std::malloc(sizeof(Start<Result>)));
  if (start == nullptr) return create(routine, argument);
  *start = {routine, argument};
  const int error = create(RunThread<Result>, start);
  if (error != 0) std::free(start);
  return error;
}

[[gnu::constructor]] void FindNextDefinitions() {
  NextDefinition<pthread_create>("pthread_create");
  NextDefinition<thrd_create>("thrd_create");
}

}  // namespace
}  // namespace unspool::preload

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                   void* (*routine)(void*), void* argument) noexcept {
  return unspool::preload::StartThread(routine, argument, [&](auto... start) {
    return unspool::NextDefinition<pthread_create>("pthread_create")(
        thread, attributes, start...);
  });
}

int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
  return unspool::preload::StartThread(routine, argument, [&](auto... start) {
    return unspool::NextDefinition<thrd_create>("thrd_create")(thread,
                                                               start...);
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // extern "C"
#pragma GCC visibility pop
