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

// The handler that is registered first runs last before a fork. So the lock is
// taken after any that the host holds when it calls a writer.
[[gnu::constructor(101)]] void HoldLockAcrossFork() {
  pthread_atfork(Lock, Unlock, Unlock);
}

}  // namespace

WriterLock::WriterLock() { Lock(); }
WriterLock::~WriterLock() { Unlock(); }

}  // namespace unspool
