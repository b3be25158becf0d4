// Searches depth-first for a path from the pc out of its function, or from
// the function's entry to the pc. Any path will do, since sound code keeps one
// frame layout at each address. The risk lies in edges that are not real, above
// all the one after a call.
//
// The stack has no room for a machine at each fork. So the search keeps only
// its choices, and goes back by running the path again from the start.
#include "analysis/analysis.h"

#include <sys/syscall.h>

#include <array>
#include <optional>
#include <utility>

#include "analysis/x86_64/call_site.h"
#include "analysis/x86_64/callee.h"
#include "analysis/x86_64/instruction.h"
#include "analysis/x86_64/machine.h"
#include "analysis/x86_64/machine_row.h"
#include "analysis/x86_64/visited_set.h"

namespace unspool::cpu {
namespace {

using cfi::Inference;

// Instructions decoded for one query, in callees too.
constexpr int kMaxSteps = 8000;
constexpr int kMaxStepsFromEntry = 1000;
// Forks and calls on one path.
constexpr int kMaxChoices = 160;
// No table that a compiler makes is shorter.
constexpr uint8_t kTableEntriesTried = 4;
constexpr int64_t kStackAlignment = 16;
constexpr uint64_t kDistanceToHotCode = 1024;

class PathSearch {
 public:
  // With no `entry`, it looks for a way out.
  PathSearch(ByteSource& code, const cfi::AnalysisQuery& query,
             std::optional<uint64_t> entry, cfi::Row* row)
      : code_(code),
        query_(query),
        row_(row),
        start_(entry.value_or(query.pc)),
        machine_(entry ? nullptr : query.live),
        visited_(start_),
        budget_((entry ? kMaxStepsFromEntry : kMaxSteps) /
                (query.effort == cfi::Effort::kQuick ? 5 : 1)),
        seeks_pc_(entry.has_value()) {}

  Inference Run() {
    do {
      FollowPath();
    } while (!is_settled_ && budget_ > 0 && ChooseNextPath());
    return result_;
  }

 private:
  struct Choice {
    // Which way a fork went, or what a callee is.
    uint8_t taken : 4;
    uint8_t last : 4;
  };

  // What is known along the current path, beside the machine.
  struct Path {
    uint64_t pc = 0;
    // sp at the last call that the ABI obliges to be aligned.
    std::optional<Value> aligned_sp = std::nullopt;
    // The highest sp at a call, unless the stack was seen to be unaligned.
    std::optional<Value> highest_call_sp = std::nullopt;
    int choices_made = 0;
    FallThroughWatch watch = {};
    bool is_live = false;
    bool has_unknown_callee = false;
    // sp has risen since the last call.
    bool has_released_stack = false;
  };

  // Each of the steps below returns whether the path goes on.

  void FollowPath() {
    machine_.Reset();
    path_ = {.pc = start_};
    if (!seeks_pc_ && query_.is_return_address &&
        !PassCall(CallBefore(code_, query_.pc).value_or(Operand{}))) {
      return;
    }
    while (--budget_ > 0 && Step(Decode(code_, path_.pc))) {
    }
  }

  bool ChooseNextPath() {
    for (; choice_count_ > 0; --choice_count_) {
      Choice& choice = choices_[choice_count_ - 1];
      if (choice.taken < choice.last) {
        ++choice.taken;
        return true;
      }
    }
    return false;
  }

  bool is_replaying() const { return path_.choices_made < choice_count_; }

  // Repeats the choice that was made here, or records a new one.
  std::optional<uint8_t> Choose(uint8_t first, uint8_t last) {
    if (!is_replaying()) {
      if (choice_count_ == kMaxChoices) return std::nullopt;
      choices_[choice_count_++] = {first, last};
    }
    return +choices_[path_.choices_made++].taken;
  }

  bool GoTo(uint64_t target) {
    path_.pc = target;
    return is_replaying() || visited_.Insert(target);
  }

  // GCC packs the cold parts of all functions together, ahead of the hot parts.
  // A call that does not return there falls into the cold part of another
  // function, which returns to its hot part by a long forward jump.
  bool GoDirectly(uint64_t from, uint64_t target) {
    const bool may_be_stranger = path_.has_unknown_callee &&
                                 !path_.has_released_stack &&
                                 target > from + kDistanceToHotCode;
    return !may_be_stranger && GoTo(target);
  }

  bool Step(const Instruction& instruction) {
    const uint64_t address = path_.pc;
    if (path_.watch.EntersOtherCode(code_, address, instruction)) return false;
    path_.pc = instruction.next;
    if (seeks_pc_ && IsAtPc(address, instruction)) {
      result_ = RowSinceEntry(machine_, query_.lacks_frame_pointer, row_);
      is_settled_ = true;
      return false;
    }
    switch (instruction.operation) {
      case Operation::kStop:
        return false;
      case Operation::kBranch:
        return Branch(address, instruction);
      case Operation::kJump:
        return Jump(address, instruction);
      case Operation::kReturn:
        return Return(instruction.first.value);
      case Operation::kCall:
        // Position-independent code may call ahead just to learn its address.
        if (instruction.first.kind == Operand::Kind::kConstant &&
            instruction.first.value == instruction.next) {
          machine_.Push(Value::Of(Value::kConstant, instruction.next));
          return true;
        }
        if (!PassCall(instruction.first)) return false;
        break;
      case Operation::kSystemCall:
        if (!SystemCallReturns()) return false;
        break;
      default:
        break;
    }
    const Value old_sp = machine_.sp();
    machine_.Execute(instruction);
    if (HasLeftV8Frame()) {
      is_settled_ = LeaveInPlace(Value::Of(Value::kSlot, 8, kRbp));
      return false;
    }
    const Value sp = machine_.sp();
    if (sp.base != old_sp.base || sp.offset != old_sp.offset) {
      path_.has_released_stack =
          sp.base == old_sp.base ? sp.offset > old_sp.offset : false;
    }
    return true;
  }

  // This shows the frame record to be the code's own. A built-in may go on by
  // jumps that lead to no return.
  bool HasLeftV8Frame() const {
    const Value fp = machine_.Get(kRbp);
    return query_.may_be_v8 && !seeks_pc_ && fp.kind == Value::kSlot &&
           fp.base == kRbp && fp.offset == 0;
  }

  bool IsAtPc(uint64_t address, const Instruction& instruction) const {
    if (!query_.is_return_address) return address == query_.pc;
    return instruction.operation == Operation::kCall &&
           instruction.next == query_.pc;
  }

  bool SystemCallReturns() const {
    const Value number = machine_.Get(kRax);
    return number.kind != Value::kConstant ||
           (number.offset != SYS_exit && number.offset != SYS_exit_group &&
            number.offset != SYS_rt_sigreturn);
  }

  bool Branch(uint64_t address, const Instruction& branch) {
    if (EndsStackProbe(code_, address, branch)) {
      machine_.Set(kRsp, machine_.Get(kR11));
      return true;
    }
    machine_.Execute(branch);
    std::array<uint64_t, 2> ways = WaysOf(branch);
    if (seeks_pc_ && query_.pc - ways[1] < query_.pc - ways[0]) {
      std::swap(ways[0], ways[1]);
    }
    if (is_replaying()) return GoDirectly(address, ways[*Choose(0, 1)]);
    // Trying both now saves running the path again for the second.
    for (uint8_t way = 0; way < 2; ++way) {
      if (GoDirectly(address, ways[way])) return Choose(way, 1).has_value();
    }
    return false;
  }

  // The path's pc is already after the call.
  bool PassCall(const Operand& target) {
    if (path_.pc == query_.function_end) return false;
    path_.watch.NoteCall();
    // V8 aligns no stack, and puts a trap after a call that does not return.
    if (query_.may_be_v8) {
      path_.has_released_stack = false;
      return true;
    }
    const auto examined = static_cast<uint8_t>(
        is_replaying() || query_.effort == cfi::Effort::kQuick
            ? Callee::kReturns
            : ExamineCallee(code_, target, &budget_));
    const std::optional<uint8_t> choice = Choose(examined, 0);
    if (!choice) return false;
    const auto callee = static_cast<Callee>(*choice);
    if (callee == Callee::kNeverReturns) return false;
    path_.has_unknown_callee |= callee == Callee::kUnknown;
    path_.has_released_stack = false;

    // A function is entered with sp off by a word from where calls are made, so
    // falling into the next one shows in the alignment. But compilers and JITs
    // do not align for every callee.
    const Value sp = machine_.sp();
    if (machine_.Evaluate(sp).value_or(0) % kStackAlignment != 0 &&
        callee != Callee::kUnknown) {
      return true;
    }
    if (!path_.highest_call_sp || path_.highest_call_sp->base != sp.base ||
        path_.highest_call_sp->offset < sp.offset) {
      path_.highest_call_sp = sp;
    }
    if (callee == Callee::kLocalAndReturns) return true;
    if (!IsAlignedAsCalls(sp)) return false;
    path_.aligned_sp = sp;
    return true;
  }

  // A function that makes calls has a frame below its return address, unless
  // it has popped that address, as the helpers of some JITs do.
  bool HadFrameAtCalls(Value return_address, uint64_t argument_bytes) const {
    const Value cfa = machine_.sp();
    if (!path_.highest_call_sp || path_.highest_call_sp->base != cfa.base ||
        machine_.has_changed_stack()) {
      return true;
    }
    const int64_t usual_place = cfa.offset - 8 - argument_bytes;
    const bool is_in_usual_place = return_address.kind == Value::kSlot &&
                                   return_address.base == cfa.base &&
                                   return_address.offset == usual_place;
    return is_in_usual_place ? usual_place > path_.highest_call_sp->offset
                             : cfa.offset == path_.highest_call_sp->offset;
  }

  bool IsAlignedAsCalls(Value sp) const {
    return !path_.aligned_sp || path_.aligned_sp->base != sp.base ||
           sp.base == Value::kMovedSp ||
           (sp.offset - path_.aligned_sp->offset) % kStackAlignment == 0;
  }

  bool Jump(uint64_t address, const Instruction& jump) {
    if (jump.first.is_fixed_memory()) {
      uint64_t target = 0;
      if (EntersLazyBinder(code_, address, jump)) {
        machine_.DropFromStack(16);
      } else if (seeks_pc_ && code_.Read(jump.first.value, &target)) {
        return GoTo(target);
      }
      return Return(0);
    }
    const Value target = machine_.Read(jump.first);
    switch (target.kind) {
      case Value::kConstant:
        return GoDirectly(address, target.offset);
      case Value::kAbsoluteEntry:
        // A bytecode handler goes on to the next, by a table in a register.
        if (query_.may_be_v8 && target.is_live) return Return(0);
        [[fallthrough]];
      case Value::kRelativeEntry:
        return JumpThroughTable(target);
      case Value::kSum:
      case Value::kSlot:
      case Value::kLiveTarget:
        if (query_.may_be_v8 && path_.has_released_stack) return Return(0);
        if (const auto live_target = LiveTarget(target)) {
          path_.is_live = true;
          // It may be a return, and following it would skip the caller.
          return !CallBefore(code_, *live_target) && GoTo(*live_target);
        }
        if (target.kind == Value::kLiveTarget) return false;
        [[fallthrough]];
      case Value::kPointer:
        PresumeTailCall();
        return false;
      default:
        return false;
    }
  }

  // After a fork the jump may not be taken at all, with junk for a target.
  std::optional<uint64_t> LiveTarget(Value target) const {
    return path_.choices_made == 0 ? machine_.Evaluate(target) : std::nullopt;
  }

  bool JumpThroughTable(Value entry) {
    const std::optional<uint8_t> index = Choose(0, kTableEntriesTried - 1);
    if (!index) return false;
    path_.is_live |= entry.is_live;
    const uint64_t table = entry.offset;
    if (entry.kind == Value::kAbsoluteEntry) {
      uint64_t target = 0;
      return code_.Read(table + *index * 8, &target) && GoTo(target);
    }
    int32_t distance = 0;
    return code_.Read(table + *index * 4, &distance) && GoTo(table + distance);
  }

  // A jump through a pointer leaves the function if the frame is gone by then.
  // That is short of proof, so the search goes on for something better.
  void PresumeTailCall() {
    if (result_ != Inference::kNone) return;
    if (const Value top = machine_.Load(machine_.sp());
        IsMovedByV8(top, machine_.sp())) {
      LeaveInPlace(top);
      return;
    }
    if (!path_.has_released_stack) {
      const std::optional<uint64_t> sp = machine_.Evaluate(machine_.sp());
      if (!sp || *sp % kStackAlignment != 8) return;
      path_.is_live = true;
    }
    Leave(machine_.Pop(), 0);
  }

  bool Return(uint64_t argument_bytes) {
    const Value place = machine_.sp();
    const Value target = machine_.Pop();
    machine_.DropFromStack(argument_bytes);
    if (target.kind == Value::kConstant) return GoTo(target.offset);
    if (IsMovedByV8(target, place)) {
      is_settled_ = LeaveInPlace(target);
      return false;
    }
    // V8 drops a varying number of arguments, so the caller's sp is not known.
    // Such a caller has no use for it either.
    if (machine_.sp().base == Value::kMovedSp && target.kind == Value::kSlot &&
        target.base == kRbp && target.offset == 8) {
      machine_.Set(kRsp, Value::Of(Value::kSum, 16, kRbp));
    }
    is_settled_ = Leave(target, argument_bytes);
    return false;
  }

  // Whether the return address has come to `place` from a register or from
  // another slot.
  bool IsMovedByV8(Value address, Value place) const {
    if (!query_.may_be_v8) return false;
    if (address.kind == Value::kSlot) {
      return (address.base == kRsp || address.base == kRbp) &&
             (address.base != place.base || address.offset != place.offset);
    }
    return address.kind == Value::kSum && address.offset == 0 &&
           address.base != kRsp && address.base != Value::kMovedSp;
  }

  // As if the return address had stayed where it was.
  bool LeaveInPlace(Value address) {
    machine_.Set(kRsp,
                 address.kind == Value::kSlot
                     ? Value::Of(Value::kSum, address.offset + 8, address.base)
                     : Value::Of(Value::kSum, 0, kRsp));
    return Leave(address, 0);
  }

  // Returns whether it made a row.
  bool Leave(Value return_address, uint64_t argument_bytes) {
    if (seeks_pc_ || !IsAlignedAsCalls(machine_.sp()) ||
        !HadFrameAtCalls(return_address, argument_bytes)) {
      return false;
    }
    const Inference inference = RowAtExit(machine_, return_address, row_);
    if (inference == Inference::kNone) return false;
    result_ = path_.is_live ? Inference::kForThisFrame : inference;
    return true;
  }

  ByteSource& code_;
  const cfi::AnalysisQuery& query_;
  cfi::Row* row_;
  uint64_t start_;
  Machine machine_;
  Path path_;
  VisitedSet<1024> visited_;
  Choice choices_[kMaxChoices];
  int choice_count_ = 0;
  int budget_;
  bool seeks_pc_;
  Inference result_ = Inference::kNone;
  bool is_settled_ = false;
};

}  // namespace
}  // namespace unspool::cpu

namespace unspool::cfi {

Inference InferRow(ByteSource& code, const AnalysisQuery& query, Row* row) {
  return cpu::PathSearch(code, query, std::nullopt, row).Run();
}

Inference InferRowFromEntry(ByteSource& code, uint64_t entry,
                            const AnalysisQuery& query, Row* row) {
  return cpu::PathSearch(code, query, entry, row).Run();
}

}  // namespace unspool::cfi
