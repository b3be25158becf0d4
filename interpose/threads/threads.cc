// libunspool_threads: gives every new thread an alternate signal stack, so that
// an overflow of its own is reported, whoever starts it.
#include <pthread.h>
#include <threads.h>

#include "base/os/next_definition.h"
#include "interpose/threads/thread_start.h"

namespace unspool::interpose {
namespace {

// A sanitizer, or unspool run, may have given it one.
void InstallIfNeeded(AlternateStack& stack) {
  if (IsLargeEnough(PresentSignalStack())) return stack.Unmap();
  stack.Install(AlternateStack::Lifetime::kUntilThreadEnds);
}

}  // namespace
}  // namespace unspool::interpose

using unspool::AlternateStack;
using unspool::NextDefinition;
using unspool::interpose::InstallIfNeeded;
using unspool::interpose::StartThread;

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                   void* (*routine)(void*), void* argument) noexcept {
  return StartThread(AlternateStack::Map(), InstallIfNeeded, routine, argument,
                     [&](auto... start) {
                       return NextDefinition<pthread_create>("pthread_create")(
                           thread, attributes, start...);
                     });
}

int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
  return StartThread(AlternateStack::Map(), InstallIfNeeded, routine, argument,
                     [&](auto... start) {
                       return NextDefinition<thrd_create>("thrd_create")(
                           thread, start...);
                     });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // extern "C"
#pragma GCC visibility pop

// dlsym takes the loader's lock, which a plugin's constructor may hold while it
// waits for a thread that starts another.
[[gnu::constructor]] static void FindNextDefinitions() {
  NextDefinition<pthread_create>("pthread_create");
  NextDefinition<thrd_create>("thrd_create");
}
