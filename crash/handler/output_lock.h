// Makes reports that go to one file, pipe, socket or terminal take turns.
// Signal-safe.
//
// Between processes it is a POSIX record lock, which the kernel drops when its
// holder dies. flock would not do: it belongs to the open file, which processes
// share after a fork.
#ifndef UNSPOOL_CRASH_HANDLER_OUTPUT_LOCK_H_
#define UNSPOOL_CRASH_HANDLER_OUTPUT_LOCK_H_

#include <cstdint>

namespace unspool::crash {

class OutputLock {
 public:
  // The one byte that is locked, far beyond any data. Programs with different
  // versions of unspool share logs, so it never changes.
  static constexpr int64_t kOffset = INT64_MAX - 1;
  static constexpr int64_t kMaxWaitMs = 60000;

  explicit OutputLock(int descriptor) : descriptor_(descriptor) {}
  ~OutputLock();
  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;

  // Returns false if another report holds the lock. A file that cannot be
  // locked counts as free.
  bool TryLock();

  // Gives up if one holder keeps the lock for `limit_ms`, or after kMaxWaitMs.
  void Lock(int64_t limit_ms);

 private:
  int descriptor_;
  bool has_process_lock_ = false;
  bool has_record_lock_ = false;
  // The process that held the lock at the last try.
  int holder_ = 0;
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_OUTPUT_LOCK_H_
