#include "base/writer_lock.h"

#include <pthread.h>

namespace unspool {
namespace {

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

// A signal handler that interrupts the holder may fork, as crash handlers do.
// That fork must not wait for its own thread.
[[gnu::tls_model("initial-exec")]] constinit thread_local volatile int depth =
    0;

void Lock() {
  depth = depth + 1;
  if (depth == 1) pthread_mutex_lock(&mutex);
}

void Unlock() {
  if (depth == 1) pthread_mutex_unlock(&mutex);
  depth = depth - 1;
}

[[gnu::constructor]] void HoldLockAcrossFork() {
  pthread_atfork(Lock, Unlock, Unlock);
}

}  // namespace

WriterLock::WriterLock() { Lock(); }
WriterLock::~WriterLock() { Unlock(); }

}  // namespace unspool
