#include "profile/inside/thread_scanner.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "base/memory/scratch_vector.h"
#include "base/os/clock.h"
#include "base/os/thread_list.h"
#include "profile/inside/private_descriptors.h"
#include "profile/inside/seccomp.h"
#include "profile/inside/session.h"
#include "profile/inside/stack_watch.h"

namespace unspool::profile {
namespace {

class ThreadScanner {
 public:
  explicit ThreadScanner(Source source) : source_(source) {}
  ~ThreadScanner() {
    for (Found& found : threads_) found.watch.Stop();
  }
  ThreadScanner(const ThreadScanner&) = delete;
  ThreadScanner& operator=(const ThreadScanner&) = delete;

  void Scan() {
    KeepSampleHandler();
    ++scan_count_;
    if (FindNewThreads() && ForgetEndedThreads()) DropEndedThreads();
    StackMap stacks;
    for (Found& found : threads_) {
      if (!found.is_settled) Judge(found, stacks);
    }
  }

 private:
  struct Found {
    uint32_t thread;
    uint64_t last_seen;
    bool is_settled = false;
    StackWatch watch = {};
  };

  bool FindNewThreads() {
    const uint32_t self = ThreadId();
    const size_t sorted = threads_.size();
    const bool is_listed = ForEachThread([&](uint32_t thread) {
      Found* const end = threads_.begin() + sorted;
      Found* known = std::ranges::lower_bound(threads_.begin(), end, thread, {},
                                              &Found::thread);
      if (known != end && known->thread == thread) {
        known->last_seen = scan_count_;
      } else if (thread != self) {
        threads_.Append({thread, scan_count_});
      }
      return true;
    });
    if (threads_.size() != sorted)
      std::ranges::sort(threads_, {}, &Found::thread);
    return is_listed;
  }

  // Returns whether there were any.
  bool ForgetEndedThreads() {
    const size_t count = threads_.size();
    Found* kept = threads_.begin();
    for (Found& found : threads_) {
      // A list that changes while it is read can leave a live thread out.
      if (found.last_seen != scan_count_ &&
          Syscall(SYS_tgkill, ProcessId(), found.thread, 0) == -ESRCH) {
        found.watch.Stop();
      } else {
        *kept++ = found;
      }
    }
    threads_.Resize(kept - threads_.begin());
    return threads_.size() != count;
  }

  void Judge(Found& found, StackMap& stacks) const {
    const StackWatch::Verdict verdict =
        found.watch.Check(found.thread, source_ == kWallTimer, stacks);
    if (verdict == StackWatch::Verdict::kUndecided) return;
    found.watch.Stop();
    found.is_settled = true;
    if (verdict == StackWatch::Verdict::kHasRoom) {
      AddOtherThread(found.thread);
    } else {
      ReportOtherThread(found.thread, kOnFiber);
    }
  }

  Source source_;
  // In order of their IDs.
  ScratchVector<Found> threads_;
  uint64_t scan_count_ = 0;
};

std::atomic<bool> is_scanning = false;
pthread_t scanning_thread;
Source scanned_source;

void* ScanForThreads(void* /*argument*/) {
  pthread_setname_np(pthread_self(), "unspool");
  if (SeccompAllows(Allowance::kPrivateThreads)) UnshareDescriptors();
  ThreadScanner scanner(scanned_source);
  // Scans get a hundredth of the time, which matters with thousands of threads.
  // It is saved up, so that judging one new thread does not delay the next.
  constexpr int64_t kMaxCredit = 10 * kMillisecond;
  int64_t credit = kMaxCredit;
  while (is_scanning) {
    const int64_t start = Nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    if (IsSessionStarted()) scanner.Scan();
    credit -= Nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
    const auto wait = std::clamp<int64_t>(-100 * credit, 5 * kMillisecond,
                                          100 * kMillisecond);
    credit = std::clamp<int64_t>(credit + wait / 100, 0, kMaxCredit);
    const timespec pause = AsTimespec(wait);
    nanosleep(&pause, nullptr);
  }
  return nullptr;
}

}  // namespace

int StartThreadScanner(const Config& config) {
  is_scanning = true;
  scanned_source = static_cast<Source>(config.source);
  sigset_t all;
  sigset_t old;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  const int error =
      pthread_create(&scanning_thread, nullptr, ScanForThreads, nullptr);
  pthread_sigmask(SIG_SETMASK, &old, nullptr);
  return error;
}

void StopThreadScanner() {
  is_scanning = false;
  pthread_join(scanning_thread, nullptr);
}

}  // namespace unspool::profile
