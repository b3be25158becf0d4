// Stops the other threads where they are, so that their stacks can be walked.
// Signal-safe.
//
// Thread pools block every signal that they can, so kUnblockableSignal is
// borrowed. A question that is still pending when the roll call ends does no
// harm. After a crash, the threads answer by stopping for good.
#ifndef UNSPOOL_CRASH_ROLL_CALL_H_
#define UNSPOOL_CRASH_ROLL_CALL_H_

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "crash/draft.h"
#include "crash/thread_stopper.h"

namespace unspool::crash {

inline constexpr size_t kMaxThreads = 4096;

class RollCall {
 public:
  // Asks each thread, and appends it to the report as silent.
  void Start(Draft& draft, std::span<Thread> room);

  // Gives them a second.
  void AwaitAnswers() const;

  // For each thread that Start appended. `context` is null for a silent one.
  StoppedThread AnswerOf(size_t index) const;

  // Lets the threads go on. After a crash they stay.
  void Dismiss();

 private:
  bool is_started_ = false;
  size_t count_ = 0;
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_ROLL_CALL_H_
