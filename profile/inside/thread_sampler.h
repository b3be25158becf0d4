// The sampling of one thread. Signal-safe.
#ifndef UNSPOOL_PROFILE_INSIDE_THREAD_SAMPLER_H_
#define UNSPOOL_PROFILE_INSIDE_THREAD_SAMPLER_H_

#include <ucontext.h>

#include <atomic>
#include <cstdint>

#include "base/os/signal_stack.h"
#include "profile/inside/file_gate.h"
#include "profile/inside/pacer.h"
#include "profile/inside/sample_writer.h"
#include "profile/inside/trigger.h"

namespace unspool::profile {

// What the threads of a process share.
struct Recording {
  void ReportThread(uint32_t thread, ThreadState state) const;

  Config config;
  Ring* ring;
  // For the pacers. Nothing is ordered by it.
  std::atomic<uint64_t> sampled_ns;
};

// It lies directly above the stack that its thread's samples are taken on, and
// both last as long as the thread. The program's signals must be blocked.
class alignas(64) ThreadSampler {
 public:
  // Null if memory is short.
  static ThreadSampler* Map(uint32_t thread);
  // Only once it is stopped, and its thread has ended or has forgotten it.
  void Unmap();

  // In a forked child, which has inherited neither event nor timer.
  void Reassign(uint32_t thread);

  uint32_t thread() const { return thread_; }
  bool is_started() const { return recording_.load() != nullptr; }
  bool is_unanswered() const { return trigger_.is_unanswered(); }

  // Any thread may call these, but one at a time. Stop returns false if a
  // sample never ends, as when a debugger has stopped its thread.
  void Start(Recording& recording);
  bool Stop();

  // The rest is for its own thread.
  void Sample(ucontext_t& context);

  // For when the event's signals cannot be queued.
  void FallBackToTimer();

  // What File::Open is to fail with, or 0.
  int RefuseFile() { return file_gate_.Refuse(); }

  // The session's list.
  ThreadSampler* next = nullptr;
  ThreadSampler* previous = nullptr;
  uint64_t epoch = 0;

 private:
  // Runs body(Recording&), unless it is stopped or another thread has it.
  template <typename Body>
  void WhileStarted(Body body);
  void StartTrigger(Recording& recording, Source source);
  void ReportState(const Recording& recording);
  void ProvideAlternateStack(ucontext_t& context);

  // Whoever sets it has the other fields. All access to these two is
  // sequentially consistent.
  std::atomic<bool> is_busy_ = false;
  std::atomic<Recording*> recording_ = nullptr;
  uint32_t thread_ = 0;
  FileGate file_gate_;
  AlternateStack* alternate_stack_ = nullptr;
  Trigger trigger_;
  Pacer pacer_;
  SampleWriter writer_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_THREAD_SAMPLER_H_
