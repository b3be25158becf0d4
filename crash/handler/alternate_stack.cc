// unspool_crash_prepare_thread: a stack for the handler when the thread's own
// is full.
#include <unspool/crash.h>

#include <cerrno>

#include "base/os/signal_stack.h"

int unspool_crash_prepare_thread() {
  using unspool::AlternateStack;
  if (unspool::IsLargeEnough(unspool::PresentSignalStack())) return 0;
  AlternateStack* stack = AlternateStack::OfCallingThread();
  if (stack == nullptr) stack = AlternateStack::Map();
  if (stack == nullptr) return ENOMEM;
  const int error =
      stack->Install(AlternateStack::Lifetime::kUntilDestructorsEnd);
  if (stack != AlternateStack::OfCallingThread()) stack->Unmap();
  return error;
}
