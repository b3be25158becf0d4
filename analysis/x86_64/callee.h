// Finds out whether a call comes back. Signal-safe.
//
// What follows a call that never returns belongs to other code, often with a
// frame that looks just as sound.
#ifndef UNSPOOL_ANALYSIS_X86_64_CALLEE_H_
#define UNSPOOL_ANALYSIS_X86_64_CALLEE_H_

#include <cstdint>

#include "analysis/x86_64/instruction.h"
#include "base/memory/byte_source.h"

namespace unspool::cpu {

enum class Callee : uint8_t {
  // Reached with no GOT, so the compiler may have known it well enough to leave
  // the stack unaligned.
  kLocalAndReturns,
  // Also a call through a register: compilers expect those to return.
  kReturns,
  kNeverReturns,
  // Not bound yet, not readable, or too long.
  kUnknown,
};

// `target` is the operand of the call. Takes its steps from `budget`.
Callee ExamineCallee(ByteSource& code, const Operand& target, int* budget);

// Notices where the code after a call is a landing pad, or padding and then a
// prologue.
class FallThroughWatch {
 public:
  // For a path that starts at a return address.
  void NoteCall() { state_ = State::kAfterCall; }

  // Takes each instruction of a path in turn.
  bool EntersOtherCode(ByteSource& code, uint64_t address,
                       const Instruction& instruction);

 private:
  enum class State : uint8_t { kElsewhere, kAfterCall, kInPadding };

  State state_ = State::kElsewhere;
};

}  // namespace unspool::cpu

#endif  // UNSPOOL_ANALYSIS_X86_64_CALLEE_H_
