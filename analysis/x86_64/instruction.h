// What the analysis needs to know of an instruction. Signal-safe.
#ifndef UNSPOOL_ANALYSIS_X86_64_INSTRUCTION_H_
#define UNSPOOL_ANALYSIS_X86_64_INSTRUCTION_H_

#include <array>
#include <cstdint>

#include "base/memory/byte_source.h"
#include "cfi/x86_64/dwarf_registers.h"

namespace unspool::cpu {

// The general registers have the DWARF numbers below this.
inline constexpr uint8_t kGeneralRegisterCount = 16;
inline constexpr uint8_t kNoRegister = 0xff;

constexpr bool IsCalleeSaved(uint8_t number) {
  return number == kRbx || number == kRbp || (number >= kR12 && number <= kR15);
}

struct Operand {
  enum class Kind : uint8_t { kOther, kRegister, kMemory, kConstant };

  // The constant, or the displacement. Relative ones are made absolute.
  uint64_t value = 0;
  Kind kind = Kind::kOther;
  // The register, or the base of the address.
  uint8_t base = kNoRegister;
  uint8_t index = kNoRegister;
  uint8_t scale = 0;
  uint8_t size = 0;

  bool IsRegister(uint8_t number) const {
    return kind == Kind::kRegister && base == number;
  }
  bool is_fixed_memory() const {
    return kind == Kind::kMemory && base == kNoRegister && index == kNoRegister;
  }
};

enum class Operation : uint8_t {
  // Leaves something unknown in `written_registers`, and in `first` if that is
  // memory.
  kOther,
  kNop,
  // These write `first`, which is 64 bits wide.
  kMove,
  kMoveSignExtended,
  kLoadAddress,
  kAdd,
  kSubtract,
  kExchange,
  kPop,
  // These read `first`.
  kPush,
  kCall,
  kJump,
  kBranch,
  // `first.value` is how many bytes of arguments it drops.
  kReturn,
  kLeave,
  kSystemCall,
  // Execution does not go on from here, or the bytes are no instruction.
  kStop,
};

struct Instruction {
  Operand first = {};
  Operand second = {};
  // The address of the instruction that follows.
  uint64_t next = 0;
  uint16_t written_registers = 0;
  Operation operation = Operation::kStop;
};

// Where a branch can go, the likelier way out of the function first: a short
// jump ahead skips code, and a long one leads to cold code.
inline std::array<uint64_t, 2> WaysOf(const Instruction& branch) {
  constexpr uint64_t kLongJump = 4096;
  const uint64_t target = branch.first.value;
  if (target - branch.next < kLongJump) return {target, branch.next};
  return {branch.next, target};
}

// Defined by zydis_decoder.cc if that is linked, else by no_decoder.cc.
Instruction Decode(ByteSource& code, uint64_t address);

}  // namespace unspool::cpu

#endif  // UNSPOOL_ANALYSIS_X86_64_INSTRUCTION_H_
