#include "cfi/expression.h"

#include "base/memory/byte_cursor.h"
#include "cfi/dwarf.h"
#include "cfi/encoded_pointer.h"
#include "cfi/row.h"

namespace unspool::cfi {
namespace {

// Empty for an opcode that is not a binary operator, or a division by zero.
std::optional<uint64_t> Combine(uint8_t opcode, uint64_t left, uint64_t right) {
  const auto signed_left = static_cast<int64_t>(left);
  const auto signed_right = static_cast<int64_t>(right);
  switch (opcode) {
    case kOpAnd:
      return left & right;
    case kOpOr:
      return left | right;
    case kOpXor:
      return left ^ right;
    case kOpPlus:
      return left + right;
    case kOpMinus:
      return left - right;
    case kOpMul:
      return left * right;
    case kOpDiv:
      if (right == 0) return std::nullopt;
      // INT64_MIN / -1 would trap.
      return signed_right == -1 ? -left : signed_left / signed_right;
    case kOpMod:
      if (right == 0) return std::nullopt;
      return left % right;
    case kOpShl:
      return right < 64 ? left << right : 0;
    case kOpShr:
      return right < 64 ? left >> right : 0;
    case kOpShra:
      return signed_left >> std::min<uint64_t>(right, 63);
    case kOpEq:
      return signed_left == signed_right;
    case kOpNe:
      return signed_left != signed_right;
    case kOpGe:
      return signed_left >= signed_right;
    case kOpGt:
      return signed_left > signed_right;
    case kOpLe:
      return signed_left <= signed_right;
    case kOpLt:
      return signed_left < signed_right;
    default:
      return std::nullopt;
  }
}

class StackMachine {
 public:
  StackMachine(const FrameSection& section, uint32_t expression,
               const Registers& registers, MemoryReader memory)
      : section_(section),
        cursor_(ExpressionAt(section.bytes(), expression)),
        code_(cursor_.rest()),
        registers_(registers),
        memory_(memory) {}

  Evaluation Run(std::optional<uint64_t> cfa) {
    if (cfa) Push(*cfa);
    for (int steps = 0; !cursor_.at_end(); ++steps) {
      if (steps == kMaxExpressionSteps) cursor_.Fail();
      Execute(cursor_.Read<uint8_t>());
    }
    const uint64_t value = Pop();
    return {cursor_.ok() ? EvaluationError::kNone : error_, value};
  }

 private:
  void Fail(EvaluationError error) {
    if (cursor_.ok()) error_ = error;
    cursor_.Fail();
  }

  void Push(uint64_t value) {
    if (depth_ == kMaxExpressionDepth) return cursor_.Fail();
    stack_[depth_++] = value;
  }

  uint64_t Peek(uint64_t below_top) {
    if (below_top < depth_) return stack_[depth_ - 1 - below_top];
    cursor_.Fail();
    return 0;
  }

  uint64_t Pop() {
    const uint64_t value = Peek(0);
    if (depth_ > 0) --depth_;
    return value;
  }

  void PushRegister(uint64_t number, int64_t offset) {
    if (const auto value = cpu::ConstantRegister(number))
      return Push(*value + offset);
    if (!registers_.Has(number)) return Fail(EvaluationError::kUnknownRegister);
    Push(registers_.Get(number) + offset);
  }

  void Dereference(uint8_t size) {
    const uint64_t address = Pop();
    if (!cursor_.ok() || size == 0 || size > 8) return cursor_.Fail();
    uint64_t value = 0;
    if (!memory_.Read(address, &value, size)) {
      return Fail(EvaluationError::kUnreadableMemory);
    }
    Push(value);
  }

  void JumpIf(bool taken) {
    const auto distance = cursor_.Read<int16_t>();
    if (!taken || !cursor_.ok()) return;
    const uint64_t target = cursor_.position() + distance;
    if (!code_.Contains(target, 0)) return cursor_.Fail();
    cursor_ = ByteCursor(section_.bytes(), {target, code_.end});
  }

  // Empty if the opcode does not push a constant.
  std::optional<uint64_t> ReadConstant(uint8_t opcode) {
    switch (opcode) {
      case kOpAddr:
        return cursor_.Read<uint64_t>() + section_.layout().bias;
      case kOpGnuEncodedAddr:
        return ReadEncodedPointer(cursor_, cursor_.Read<uint8_t>(),
                                  {.memory = memory_}) +
               section_.layout().bias;
      case kOpConst1u:
        return cursor_.Read<uint8_t>();
      case kOpConst1s:
        return cursor_.Read<int8_t>();
      case kOpConst2u:
        return cursor_.Read<uint16_t>();
      case kOpConst2s:
        return cursor_.Read<int16_t>();
      case kOpConst4u:
        return cursor_.Read<uint32_t>();
      case kOpConst4s:
        return cursor_.Read<int32_t>();
      case kOpConst8u:
      case kOpConst8s:
        return cursor_.Read<uint64_t>();
      case kOpConstu:
        return cursor_.ReadUleb128();
      case kOpConsts:
        return cursor_.ReadSleb128();
      default:
        if (opcode >= kOpLit0 && opcode < kOpLit0 + 32) return opcode - kOpLit0;
        return std::nullopt;
    }
  }

  // Moves the top value below the `count` values under it.
  void Sink(uint64_t count) {
    const uint64_t top = Peek(0);
    Peek(count);
    if (!cursor_.ok()) return;
    for (uint64_t i = 1; i <= count; ++i) stack_[depth_ - i] = Peek(i);
    stack_[depth_ - 1 - count] = top;
  }

  void Execute(uint8_t opcode) {
    if (const auto constant = ReadConstant(opcode)) return Push(*constant);
    // Like libgcc, take a bare register for its value.
    if (opcode >= kOpReg0 && opcode < kOpReg0 + 32) {
      return PushRegister(opcode - kOpReg0, 0);
    }
    if (opcode >= kOpBreg0 && opcode < kOpBreg0 + 32) {
      return PushRegister(opcode - kOpBreg0, cursor_.ReadSleb128());
    }
    switch (opcode) {
      case kOpNop:
        return;
      case kOpRegx:
        return PushRegister(cursor_.ReadUleb128(), 0);
      case kOpBregx: {
        const uint64_t number = cursor_.ReadUleb128();
        return PushRegister(number, cursor_.ReadSleb128());
      }
      case kOpDeref:
        return Dereference(8);
      case kOpDerefSize:
        return Dereference(cursor_.Read<uint8_t>());
      case kOpDup:
        return Push(Peek(0));
      case kOpOver:
        return Push(Peek(1));
      case kOpPick:
        return Push(Peek(cursor_.Read<uint8_t>()));
      case kOpDrop:
        Pop();
        return;
      case kOpSwap:
        return Sink(1);
      case kOpRot:
        return Sink(2);
      case kOpAbs: {
        const uint64_t value = Pop();
        return Push(static_cast<int64_t>(value) < 0 ? -value : value);
      }
      case kOpNeg:
        return Push(-Pop());
      case kOpNot:
        return Push(~Pop());
      case kOpPlusUconst: {
        const uint64_t addend = cursor_.ReadUleb128();
        return Push(Pop() + addend);
      }
      case kOpSkip:
        return JumpIf(true);
      case kOpBra:
        return JumpIf(Pop() != 0);
      default: {
        const uint64_t right = Pop();
        const std::optional<uint64_t> result = Combine(opcode, Pop(), right);
        return result ? Push(*result) : cursor_.Fail();
      }
    }
  }

  const FrameSection& section_;
  // Fails with the first error, which ends the run.
  ByteCursor cursor_;
  AddressRange code_;
  const Registers& registers_;
  MemoryReader memory_;
  EvaluationError error_ = EvaluationError::kMalformed;
  uint64_t depth_ = 0;
  uint64_t stack_[kMaxExpressionDepth];
};

}  // namespace

Evaluation EvaluateExpression(const FrameSection& section, uint32_t expression,
                              std::optional<uint64_t> cfa,
                              const Registers& registers, MemoryReader memory) {
  return StackMachine(section, expression, registers, memory).Run(cfa);
}

}  // namespace unspool::cfi
