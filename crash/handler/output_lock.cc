#include "crash/handler/output_lock.h"

#include <fcntl.h>

#include <cerrno>

#include "base/os/clock.h"
#include "base/syscall.h"
#include "crash/handler/process_lock.h"

namespace unspool::crash {
namespace {

// A record lock does not keep a dump and a crash in one process apart.
ProcessLock writing_thread;

flock TurnRecord(int16_t type) {
  return {type, SEEK_SET, OutputLock::kOffset, 1, 0};
}

}  // namespace

OutputLock::~OutputLock() {
  const flock record = TurnRecord(F_UNLCK);
  if (has_record_lock_) Syscall(SYS_fcntl, descriptor_, F_SETLK, &record);
  if (has_process_lock_) writing_thread.Unlock();
}

bool OutputLock::TryLock() {
  has_process_lock_ = has_process_lock_ || writing_thread.TryLock();
  if (!has_process_lock_) return false;
  flock record = TurnRecord(F_WRLCK);
  const int64_t result = Syscall(SYS_fcntl, descriptor_, F_SETLK, &record);
  has_record_lock_ = result == 0;
  if ((result != -EAGAIN && result != -EACCES) ||
      Syscall(SYS_fcntl, descriptor_, F_GETLK, &record) != 0)
    return true;
  if (record.l_type == F_UNLCK) return false;
  holder_ = record.l_pid;
  // Some program's lock on the whole file may never be released.
  return record.l_start != kOffset;
}

void OutputLock::Lock(int64_t limit_ms) {
  int holder = holder_;
  int64_t since = Milliseconds(CLOCK_MONOTONIC);
  WaitUntil(kMaxWaitMs, [&] {
    if (TryLock()) return true;
    const int64_t now = Milliseconds(CLOCK_MONOTONIC);
    if (holder != holder_) since = now;
    holder = holder_;
    return now - since >= limit_ms;
  });
}

}  // namespace unspool::crash
