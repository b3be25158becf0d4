// The lock of all code that publishes data. Captures never take it.
#ifndef UNSPOOL_BASE_WRITER_LOCK_H_
#define UNSPOOL_BASE_WRITER_LOCK_H_

namespace unspool {

// Functions that need the lock take a reference to it as proof. Its holder
// calls neither malloc nor the loader, so it is the innermost lock.
// fork waits for it, so a child inherits whole data and a free lock.
class WriterLock {
 public:
  WriterLock();
  ~WriterLock();
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_WRITER_LOCK_H_
