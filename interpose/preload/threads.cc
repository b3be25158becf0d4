// Stands in front of the calls that start threads.
#include <pthread.h>
#include <threads.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <utility>

#include "interpose/preload/guest.h"
#include "interpose/preload/hook.h"
#include "interpose/threads/thread_start.h"
#include "profile/inside/session.h"

namespace unspool::preload {
namespace {

// glibc takes the sampler's signal as it starts its first thread.
template <typename Result>
Result AfterNewThread(Result result) {
  if (duties.records) profile::KeepSampleHandler();
  return result;
}

template <typename Result, typename Create>
int StartGuestThread(Result (*routine)(void*), void* argument, Create create) {
  if (!duties.any()) return create(routine, argument);
  AlternateStack* stack = AlternateStack::Map();
  // It inherits the real mask, and so what that stands for.
  if (const GuestThread* creator = GuestThread::Own();
      creator != nullptr && stack != nullptr)
    std::ranges::copy(creator->disguises, GuestThread::In(*stack).disguises);
  return AfterNewThread(
      interpose::StartThread(stack, AdoptThread, routine, argument, create));
}

// glibc runs a timer's function on a new thread that blocks all signals. It
// passes only the program's value, so each function needs a wrapper of its own.
using TimerFunction = void (*)(sigval);
constexpr size_t kMaxTimerFunctions = 32;
std::atomic<TimerFunction> timer_functions[kMaxTimerFunctions];

template <size_t kIndex>
void RunTimerFunction(sigval value) {
  if (AlternateStack* stack = AlternateStack::Map()) AdoptThread(*stack);
  timer_functions[kIndex].load()(value);
}

template <size_t... kIndex>
TimerFunction Wrapped(TimerFunction function, std::index_sequence<kIndex...>) {
  static constexpr TimerFunction kWrappers[] = {RunTimerFunction<kIndex>...};
  for (size_t i = 0; i < kMaxTimerFunctions; ++i) {
    TimerFunction held = nullptr;
    if (timer_functions[i].compare_exchange_strong(held, function) ||
        held == function)
      return kWrappers[i];
  }
  return function;
}

}  // namespace

UNSPOOL_HOOK(int, pthread_create, pthread_t* thread,
             const pthread_attr_t* attributes, void* (*routine)(void*),
             void* argument) {
  return StartGuestThread(routine, argument, [&](auto... start) {
    return UNSPOOL_NEXT(pthread_create)(thread, attributes, start...);
  });
}

UNSPOOL_HOOK(int, thrd_create, thrd_t* thread, thrd_start_t routine,
             void* argument) {
  return StartGuestThread(routine, argument, [&](auto... start) {
    return UNSPOOL_NEXT(thrd_create)(thread, start...);
  });
}

UNSPOOL_HOOK(int, timer_create, clockid_t clock, const sigevent* event,
             timer_t* timer) {
  if (!duties.any() || event == nullptr ||
      event->sigev_notify != SIGEV_THREAD ||
      event->sigev_notify_function == nullptr)
    return UNSPOOL_NEXT(timer_create)(clock, event, timer);
  sigevent wrapped = *event;
  wrapped.sigev_notify_function =
      Wrapped(event->sigev_notify_function,
              std::make_index_sequence<kMaxTimerFunctions>());
  return AfterNewThread(UNSPOOL_NEXT(timer_create)(clock, &wrapped, timer));
}
UNSPOOL_HOOK_VERSION(timer_create, "@GLIBC_2.3.3");
UNSPOOL_HOOK_VERSION(timer_create, "@@GLIBC_2.34, remove");

// glibc starts threads for these too. None has more than four arguments, and
// all are words.
#define UNSPOOL_THREAD_STARTING_HOOK(name)                      \
  UNSPOOL_HOOK(int, name, void* a, void* b, void* c, void* d) { \
    return AfterNewThread(UNSPOOL_NEXT(name)(a, b, c, d));      \
  }
UNSPOOL_THREAD_STARTING_HOOK(aio_fsync)
UNSPOOL_THREAD_STARTING_HOOK(aio_fsync64)
UNSPOOL_THREAD_STARTING_HOOK(aio_read)
UNSPOOL_THREAD_STARTING_HOOK(aio_read64)
UNSPOOL_THREAD_STARTING_HOOK(aio_write)
UNSPOOL_THREAD_STARTING_HOOK(aio_write64)
UNSPOOL_THREAD_STARTING_HOOK(getaddrinfo_a)
UNSPOOL_THREAD_STARTING_HOOK(lio_listio)
UNSPOOL_THREAD_STARTING_HOOK(lio_listio64)
UNSPOOL_THREAD_STARTING_HOOK(mq_notify)

}  // namespace unspool::preload
