// Stops the other threads where they are, so that their stacks can be walked.
// Signal-safe.
//
// Thread pools block every signal that they can, so kUnblockableSignal is
// borrowed. A pause request that is still pending when the pause ends does no
// harm. After a crash, the threads answer by stopping for good.
#ifndef UNSPOOL_CRASH_HANDLER_THREAD_PAUSER_H_
#define UNSPOOL_CRASH_HANDLER_THREAD_PAUSER_H_

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "crash/gather/report_builder.h"
#include "crash/handler/thread_stopper.h"

namespace unspool::crash {

inline constexpr size_t kMaxThreads = 4096;
inline constexpr int64_t kAnswerLimitMs = 1000;

class ThreadPauser {
 public:
  // Asks each thread, and appends it to the report as silent.
  void Start(ReportBuilder& builder, std::span<Thread> room);

  // Asks one thread, unless another pause is under way.
  bool TryStart(uint32_t thread);

  // Waits for the threads to answer.
  void AwaitAnswers(int64_t limit_ms = kAnswerLimitMs) const;

  // For each thread that Start appended. `context` is null for a silent one.
  StoppedThread AnswerOf(size_t index) const;

  // Lets the threads go on. After a crash they stay.
  void Dismiss();

 private:
  bool is_started_ = false;
  size_t count_ = 0;
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_THREAD_PAUSER_H_
