// The lock of all code that publishes data. Captures never take it.
#ifndef UNSPOOL_BASE_SYNC_WRITER_LOCK_H_
#define UNSPOOL_BASE_SYNC_WRITER_LOCK_H_

namespace unspool {

// Functions that need the lock take a reference to it as proof. Its holder
// calls neither malloc nor the loader, so it is the innermost lock. A thread
// may take it again.
// fork waits for it, so a child inherits whole data and a free lock.
class WriterLock {
 public:
  WriterLock();
  ~WriterLock();
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;

  // Whether this process was copied while another thread was writing, by _Fork
  // or clone, which do not wait. Captures still work, but what only writers use
  // may be torn for good, so the holder must fail without touching it.
  bool is_abandoned() const;

 private:
  // These differ for a writer in a fork handler: fork has already taken the
  // lock, but is not itself a writer.
  bool took_lock_;
  bool is_outermost_;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_SYNC_WRITER_LOCK_H_
