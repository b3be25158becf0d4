// One walk up a stack. Signal-safe.
#ifndef UNSPOOL_UNWIND_WALKER_H_
#define UNSPOOL_UNWIND_WALKER_H_

#include <cstdint>
#include <optional>

#include "base/stack_memory.h"
#include "cfi/expression.h"
#include "unwind/cached_rule.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"
#include "unwind/module.h"
#include "unwind/trace_writer.h"

namespace unspool {

enum class Tracking : bool {
  // Follows pc, sp and fp, which is all that nearly every rule needs.
  kFast,
  // Interprets the CFI of every frame, and so follows every register.
  kAllRegisters,
};

class Walker {
 public:
  // `first_pc` says whether the first pc is known to be really executing.
  Walker(Tracking tracking, Pinned first_pc, unsigned options)
      : memory_(reinterpret_cast<uint64_t>(this)),
        options_(options),
        tracking_(tracking),
        pinned_(first_pc) {}

  // Fill this in before Run.
  WalkFrame& first_frame() { return frame_; }

  // Ends after at most one step for each frame that `writer` takes.
  template <typename Element>
  Stop Run(TraceWriter<Element>& writer);

 private:
  // Returns whether it reached the root.
  template <typename Element>
  bool RunCached(TraceWriter<Element>& writer);

  // Each returns nothing if the walk goes on.
  std::optional<Stop> CheckPc(const FoundRule& found) const;
  std::optional<Stop> Step(const FoundRule& found);
  std::optional<Stop> FindCaller(const FoundRule& found, WalkFrame* caller);

  std::optional<Stop> StopFor(cfi::EvaluationError error) const;
  bool MakesProgress(const WalkFrame& caller);

  WalkFrame frame_;
  StackMemory memory_;
  unsigned options_;
  Tracking tracking_;
  // kYes while every frame so far is a live one of this thread. Junk registers
  // may point into the thread's stack too, at words left by calls that are
  // over.
  Pinned pinned_;
  Owner checked_owner_ = kPermanentOwner;
  // Where the walk came onto the stack that it is on.
  uint64_t entry_sp_ = 0;
  int steps_not_outward_ = 0;
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_WALKER_H_
