// The calls on an unspool_cursor.
#include <unspool/unspool.h>

#include <cerrno>
#include <new>

#include "unwind/api/cpu.h"
#include "unwind/self/self.h"
#include "unwind/walker.h"

namespace unspool {
namespace {

// To follow every register costs many times as much as to follow three, and few
// callers ask for more. So a second walk lags behind, and catches up on demand.
class [[gnu::may_alias]] TwoSpeedWalk {
 public:
  template <typename Loader>
  static int Start(unspool_cursor* cursor, Pinned first_pc, unsigned options,
                   Loader load_first_frame) {
    static_assert(sizeof(TwoSpeedWalk) <= sizeof cursor->opaque);
    if (cursor == nullptr || (options & ~kKnownOptions) != 0)
      return Refuse(cursor);
    TwoSpeedWalk& walk = *new (cursor->opaque) TwoSpeedWalk(first_pc, options);
    load_first_frame(&walk.fast_.frame);
    walk.fast_.entry_sp = walk.fast_.frame.registers.sp();
    walk.full_ = walk.fast_;
    walk.full_.tracking = Tracking::kAllRegisters;
    Enter(Self(), walk.fast_);
    walk.Publish(*cursor);
    cursor->end = UNSPOOL_END_ROOT;
    cursor->end_address = cursor->reserved = 0;
    return 0;
  }

  static int Refuse(unspool_cursor* cursor) {
    if (cursor != nullptr)
      *cursor = {{}, 0, UNSPOOL_END_INVALID_ARGUMENT, 0, {}};
    return EINVAL;
  }

  // Null for a cursor that has not been started.
  static TwoSpeedWalk* In(unspool_cursor* cursor) {
    return cursor != nullptr && cursor->end != UNSPOOL_END_INVALID_ARGUMENT
               ? std::launder(reinterpret_cast<TwoSpeedWalk*>(cursor->opaque))
               : nullptr;
  }

  bool StepToCaller(unspool_cursor& cursor) {
    if (has_ended_) return false;
    std::optional<Stop> stop = Advance(fast_);
    if (stop && stop->end == UNSPOOL_END_UNKNOWN_REGISTER &&
        CatchUp(cursor.frame)) {
      fast_ = full_;
      stop = Advance(fast_);
      fast_.tracking = Tracking::kFast;
    }
    if (stop) {
      has_ended_ = true;
      cursor.end = stop->end;
      cursor.end_address = stop->address;
      return false;
    }
    ++lag_;
    Publish(cursor);
    return true;
  }

  std::optional<uint64_t> Register(const unspool_frame& frame,
                                   unsigned number) {
    if (number == cpu::kPcRegister) return frame.pc;
    if (number == cpu::kSpRegister) return frame.sp;
    // The walk takes a register that the CFI does not mention to be unchanged,
    // since hand-written code relies on that. That is certain only for
    // callee-saved registers.
    if (number >= cpu::kRegisterCount ||
        (cpu::kCalleeSavedRegisters >> number & 1) == 0)
      return std::nullopt;
    if (!has_ended_ && fast_.frame.registers.Has(number))
      return fast_.frame.registers.Get(number);
    if (!CatchUp(frame) || !full_.frame.registers.Has(number))
      return std::nullopt;
    return full_.frame.registers.Get(number);
  }

 private:
  TwoSpeedWalk(Pinned first_pc, unsigned options)
      : fast_(Tracking::kFast, first_pc, options),
        full_(Tracking::kAllRegisters, first_pc, options) {}

  [[gnu::always_inline]] static std::optional<Stop> Advance(
      CursorState& state) {
    StackMemory memory = OwnStackMemory(&memory);
    if (const auto stop = Step(Self(), memory, state)) return stop;
    return Enter(Self(), state);
  }

  // Returns false if the full walk has gone another way, as after a guess.
  [[gnu::always_inline]] bool CatchUp(const unspool_frame& frame) {
    if (!has_entered_full_) Enter(Self(), full_);
    has_entered_full_ = true;
    for (; lag_ != 0 && !has_lost_full_; --lag_)
      has_lost_full_ = Advance(full_).has_value();
    return !has_lost_full_ && full_.frame.registers.pc() == frame.pc &&
           full_.frame.registers.sp() == frame.sp;
  }

  void Publish(unspool_cursor& cursor) const {
    const WalkFrame& frame = fast_.frame;
    Store(&cursor.frame, {frame.registers.pc(), frame.registers.sp(), 0},
          frame.method, frame.code().is_return_address());
  }

  CursorState fast_;
  CursorState full_;
  uint64_t lag_ = 0;
  bool has_ended_ = false;
  bool has_entered_full_ = false;
  bool has_lost_full_ = false;
};

}  // namespace

// The body of unspool_cursor_init, called from entry.S.
extern "C" int UnspoolCursorOfCaller(unspool_cursor* cursor, unsigned options,
                                     const cpu::CallerRegisters* caller) {
  return TwoSpeedWalk::Start(
      cursor, PinningOfLiveFrames(), options,
      [&](WalkFrame* frame) { cpu::LoadCaller(*caller, frame); });
}

}  // namespace unspool

using unspool::TwoSpeedWalk;

int unspool_cursor_init_context(unspool_cursor* cursor, const void* ucontext,
                                unsigned options) {
  if (ucontext == nullptr) return TwoSpeedWalk::Refuse(cursor);
  const auto& context = *static_cast<const ucontext_t*>(ucontext);
  return TwoSpeedWalk::Start(cursor, unspool::PinningOf(context), options,
                             [&](unspool::WalkFrame* frame) {
                               unspool::LoadOwnContext(context, frame);
                             });
}

int unspool_cursor_init_registers(unspool_cursor* cursor,
                                  const unspool_registers* registers,
                                  unsigned options) {
  if (registers == nullptr) return TwoSpeedWalk::Refuse(cursor);
  return TwoSpeedWalk::Start(cursor, unspool::Pinned::kNo, options,
                             [&](unspool::WalkFrame* frame) {
                               unspool::LoadRegisters(*registers, frame);
                             });
}

int unspool_cursor_step(unspool_cursor* cursor) {
  TwoSpeedWalk* const walk = TwoSpeedWalk::In(cursor);
  return walk != nullptr && walk->StepToCaller(*cursor);
}

int unspool_cursor_register(unspool_cursor* cursor, unsigned number,
                            uintptr_t* value) {
  TwoSpeedWalk* const walk = TwoSpeedWalk::In(cursor);
  if (walk == nullptr || value == nullptr) return 0;
  const std::optional<uint64_t> known = walk->Register(cursor->frame, number);
  if (known) *value = *known;
  return known.has_value();
}
