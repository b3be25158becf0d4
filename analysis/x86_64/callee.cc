#include "analysis/x86_64/callee.h"

#include <optional>

#include "analysis/x86_64/call_site.h"
#include "analysis/x86_64/visited_set.h"

namespace unspool::cpu {
namespace {

constexpr int kMaxStepsInCallee = 200;
constexpr int kMaxPendingBranches = 8;

// Looks for a way out of a function with the stack as it was on entry. Inner
// calls are taken to return: where one does not, the code after it is unlikely
// to leave at just that depth.
class ReturnSearch {
 public:
  ReturnSearch(ByteSource& code, uint64_t entry, bool is_local)
      : code_(code), at_{entry}, visited_(entry), is_local_(is_local) {}

  Callee Run(int* budget) {
    for (int step = 0; step < kMaxStepsInCallee && --*budget > 0; ++step) {
      const Instruction instruction = Decode(code_, at_.address);
      if (step == 0 && instruction.next == 0) return Callee::kUnknown;
      if (const std::optional<Callee> verdict = Step(instruction)) {
        return *verdict;
      }
    }
    return Callee::kUnknown;
  }

 private:
  static constexpr int32_t kLost = INT32_MIN;

  // The depths count bytes below the return address.
  struct Place {
    uint64_t address;
    int32_t sp_depth = 0;
    int32_t fp_depth = kLost;
  };

  static int32_t Deeper(int32_t depth, uint64_t bytes) {
    return depth == kLost ? kLost : static_cast<int32_t>(depth + bytes);
  }

  std::optional<Callee> Step(const Instruction& instruction) {
    const uint64_t address = at_.address;
    const Operand& target = instruction.first;
    if (watch_.EntersOtherCode(code_, address, instruction)) return Backtrack();
    at_.address = instruction.next;
    switch (instruction.operation) {
      case Operation::kStop:
        return Backtrack();
      case Operation::kReturn:
        if (at_.sp_depth == kLost) is_complete_ = false;
        return at_.sp_depth == 0 ? Returns() : Backtrack();
      case Operation::kBranch: {
        const auto [first, second] = WaysOf(instruction);
        if (visited_.Insert(second)) Defer(second);
        return GoTo(first);
      }
      case Operation::kJump:
        if (target.kind == Operand::Kind::kConstant) return GoTo(target.value);
        return JumpIndirectly(address, instruction);
      case Operation::kCall:
        return IsRepeated(instruction) ? Backtrack() : std::nullopt;
      default:
        TrackDepths(instruction);
        return std::nullopt;
    }
  }

  // As in a row of `call abort`, each the cold part of another function.
  bool IsRepeated(const Instruction& call) {
    const std::optional<Operand> next = CallBefore(code_, call.next + 5);
    return next && next->kind == Operand::Kind::kConstant &&
           next->value == call.first.value;
  }

  std::optional<Callee> JumpIndirectly(uint64_t address,
                                       const Instruction& jump) {
    if (EntersLazyBinder(code_, address, jump)) return Callee::kUnknown;
    if (at_.sp_depth == 0 && jump.first.is_fixed_memory()) {
      uint64_t target = 0;
      if (!code_.Read(jump.first.value, &target) || target == 0) {
        return Callee::kUnknown;
      }
      is_local_ = false;
      return GoTo(target);
    }
    if (at_.sp_depth == 0) return Returns();
    // With sp replaced it is a longjmp, or the landing of an exception.
    if (!has_replaced_sp_) is_complete_ = false;
    return Backtrack();
  }

  void TrackDepths(const Instruction& instruction) {
    const Operand& source = instruction.second;
    const bool writes_sp = (instruction.written_registers >> kRsp & 1) != 0;
    const bool writes_fp = (instruction.written_registers >> kRbp & 1) != 0;
    const auto depth_of = [&](uint8_t number) {
      if (number == kRsp) return at_.sp_depth;
      return number == kRbp ? at_.fp_depth : kLost;
    };
    const bool by_constant = source.kind == Operand::Kind::kConstant;
    int32_t result = kLost;
    switch (instruction.operation) {
      case Operation::kPush:
        at_.sp_depth = Deeper(at_.sp_depth, 8);
        return;
      case Operation::kLeave:
        at_.sp_depth = at_.fp_depth;
        [[fallthrough]];
      case Operation::kPop:
        at_.sp_depth = Deeper(at_.sp_depth, -8);
        if (writes_fp) at_.fp_depth = kLost;
        return;
      case Operation::kAdd:
      case Operation::kSubtract:
        if (!by_constant) break;
        result =
            Deeper(depth_of(instruction.first.base),
                   instruction.operation == Operation::kAdd ? -source.value
                                                            : source.value);
        break;
      case Operation::kMove:
        if (source.kind == Operand::Kind::kRegister) {
          result = depth_of(source.base);
        }
        break;
      case Operation::kLoadAddress:
        if (source.index == kNoRegister) {
          result = Deeper(depth_of(source.base), -source.value);
        }
        break;
      default:
        break;
    }
    if (writes_sp) {
      at_.sp_depth = result;
      has_replaced_sp_ =
          result == kLost && instruction.operation == Operation::kMove;
    }
    if (writes_fp) at_.fp_depth = result;
  }

  std::optional<Callee> Returns() const {
    return is_local_ ? Callee::kLocalAndReturns : Callee::kReturns;
  }

  std::optional<Callee> GoTo(uint64_t address) {
    at_.address = address;
    return visited_.Insert(address) ? std::nullopt : Backtrack();
  }

  void Defer(uint64_t address) {
    if (pending_count_ == kMaxPendingBranches) {
      is_complete_ = false;
      return;
    }
    pending_[pending_count_++] = {address, at_.sp_depth, at_.fp_depth};
  }

  std::optional<Callee> Backtrack() {
    if (pending_count_ == 0) {
      return is_complete_ ? Callee::kNeverReturns : Callee::kUnknown;
    }
    at_ = pending_[--pending_count_];
    has_replaced_sp_ = false;
    watch_ = {};
    return std::nullopt;
  }

  ByteSource& code_;
  Place at_;
  Place pending_[kMaxPendingBranches];
  VisitedSet<512> visited_;
  int pending_count_ = 0;
  FallThroughWatch watch_;
  bool is_local_;
  bool has_replaced_sp_ = false;
  // No path was given up for want of room or knowledge.
  bool is_complete_ = true;
};

}  // namespace

bool FallThroughWatch::EntersOtherCode(ByteSource& code, uint64_t address,
                                       const Instruction& instruction) {
  const State state = state_;
  state_ = instruction.operation == Operation::kCall ? State::kAfterCall
                                                     : State::kElsewhere;
  if (state == State::kElsewhere) return false;
  if (IsEndbr64(code, address)) return true;
  if (instruction.operation == Operation::kNop) state_ = State::kInPadding;
  const bool makes_frame = instruction.operation == Operation::kPush ||
                           (instruction.operation == Operation::kSubtract &&
                            instruction.first.IsRegister(kRsp));
  return state == State::kInPadding && address % 16 == 0 && makes_frame;
}

Callee ExamineCallee(ByteSource& code, const Operand& target, int* budget) {
  const bool is_direct = target.kind == Operand::Kind::kConstant;
  if (!is_direct && !target.is_fixed_memory()) return Callee::kReturns;
  uint64_t entry = target.value;
  if (!is_direct && !code.Read(target.value, &entry)) return Callee::kUnknown;
  return ReturnSearch(code, entry, is_direct).Run(budget);
}

}  // namespace unspool::cpu
