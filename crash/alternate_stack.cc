// unspool_crash_prepare_thread: a stack for the handler when the thread's own
// is full.
#include <pthread.h>
#include <unspool/crash.h>

#include <cerrno>
#include <csignal>

#include "base/address_range.h"
#include "crash/workspace.h"

namespace unspool::crash {
namespace {

// Our handler soon moves to a stack of its own, but the earlier ones that it
// calls may expect the room of an ordinary stack.
size_t StackSize() {
  return AlignUp(SignalFrameSize() + (256 << 10), 64 << 10);
}

// For our handler, and for the signal that asks a waiting thread for its stack.
size_t LeastStackSize() { return 2 * SignalFrameSize() + (8 << 10); }

void Release(void* stack) {
  stack_t current = {};
  const stack_t none = {nullptr, SS_DISABLE, 0};
  // That fails if the thread exits from a handler that is running there.
  if (sigaltstack(nullptr, &current) != 0 ||
      (current.ss_sp == stack && sigaltstack(&none, nullptr) != 0))
    return;
  UnmapStack({static_cast<char*>(stack), StackSize()});
}

pthread_once_t key_once = PTHREAD_ONCE_INIT;
pthread_key_t stack_key;
int key_error = 0;

int PrepareThread() {
  stack_t current = {};
  if (sigaltstack(nullptr, &current) != 0) return errno;
  if ((current.ss_flags & SS_DISABLE) == 0 &&
      current.ss_size >= LeastStackSize())
    return 0;
  pthread_once(&key_once,
               [] { key_error = pthread_key_create(&stack_key, Release); });
  if (key_error != 0) return key_error;

  void* memory = pthread_getspecific(stack_key);
  if (memory == nullptr) {
    const std::span<char> mapped = MapStack(StackSize());
    if (mapped.empty() || pthread_setspecific(stack_key, mapped.data()) != 0) {
      UnmapStack(mapped);
      return ENOMEM;
    }
    memory = mapped.data();
  }
  const stack_t ours = {memory, 0, StackSize()};
  return sigaltstack(&ours, nullptr) == 0 ? 0 : errno;
}

}  // namespace
}  // namespace unspool::crash

int unspool_crash_prepare_thread() { return unspool::crash::PrepareThread(); }
