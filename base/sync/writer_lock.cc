// A signal handler may fork at any instruction, as crash handlers do. That fork
// must wait for another thread, but not for its own. A mutex with a flag beside
// it cannot tell the two apart at every instruction, so here the word that is
// locked also names the holder.
#include "base/sync/writer_lock.h"

#include <linux/futex.h>
#include <pthread.h>

#include <atomic>
#include <climits>
#include <cstdint>
#include <ctime>

#include "base/memory/lazy_mapping.h"
#include "base/syscall.h"

namespace unspool {
namespace {

constexpr uint32_t kHasWaiters = 1;

// 0, or the holder's number and perhaps kHasWaiters. All atomics here are
// sequentially consistent.
constinit std::atomic<uint32_t> lock_word = 0;
constinit std::atomic<uint32_t> last_thread_number = 0;

// fork also holds the lock, but changes nothing.
constinit std::atomic<bool> is_writing = false;
constinit std::atomic<bool> was_abandoned = false;

// Whether any thread of this very process has asked for the lock. The kernel
// clears its page in a child. A process ID could repeat in a new namespace.
constinit LazyMapping<std::atomic<bool>> was_used_here;

// Even, and not 0. Unlike a thread ID, it stays the same in a forked child.
[[gnu::tls_model(
    "initial-exec")]] constinit thread_local uint32_t thread_number = 0;

// A stack of bits: whether each fork that is under way has taken the lock.
[[gnu::tls_model("initial-exec")]] constinit thread_local uint64_t forks = 0;

void Release() {
  if ((lock_word.exchange(0) & kHasWaiters) != 0)
    Syscall(SYS_futex, &lock_word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

bool IsFirstUseInProcess() {
  std::atomic<bool>* const was_used = was_used_here.IfMapped();
  return was_used != nullptr && !was_used->load() && !was_used->exchange(true);
}

// Returns false if this thread holds the lock already.
bool Acquire() {
  while (thread_number == 0) thread_number = last_thread_number += 2;
  for (;;) {
    uint32_t word = lock_word.load();
    const bool is_inherited = IsFirstUseInProcess();
    if (word == 0) {
      if (lock_word.compare_exchange_strong(word, thread_number)) return true;
    } else if ((word & ~kHasWaiters) == thread_number) {
      return false;
    } else if (is_inherited) {
      // The holder was left behind in the parent.
      if (is_writing.load()) was_abandoned.store(true);
      Release();
    } else if (lock_word.compare_exchange_strong(word, word | kHasWaiters)) {
      // The wait has a timeout: if a signal handler calls _Fork just now,
      // nobody would wake this thread in the child.
      const timespec patience = {0, 100'000'000};
      Syscall(SYS_futex, &lock_word, FUTEX_WAIT_PRIVATE, word | kHasWaiters,
              &patience);
    }
  }
}

void BeforeFork() {
  const bool is_taken = Acquire();
  forks = forks << 1 | (is_taken ? 1 : 0);
}

void AfterFork() {
  const bool is_taken = (forks & 1) != 0;
  forks >>= 1;
  if (is_taken) Release();
}

// The handler that is registered first runs last before a fork. So the lock is
// taken after any that the host holds when it calls a writer.
[[gnu::constructor(101)]] void HoldLockAcrossFork() {
  pthread_atfork(BeforeFork, AfterFork, AfterFork);
  // Without the page, or before Linux 4.14, a child cannot tell that the lock's
  // holder was left behind in the parent.
  if (auto* const page = was_used_here.MapIfAllowed())
    Syscall(SYS_madvise, page, sizeof *page, MADV_WIPEONFORK);
}

}  // namespace

WriterLock::WriterLock()
    : took_lock_(Acquire()), is_outermost_(!is_writing.exchange(true)) {}

WriterLock::~WriterLock() {
  if (is_outermost_) is_writing.store(false);
  if (took_lock_) Release();
}

bool WriterLock::is_abandoned() const { return was_abandoned.load(); }

}  // namespace unspool
