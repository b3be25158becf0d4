// One instruction as people read it, and the memory that it touches.
// Signal-safe, but takes a few KiB of stack.
#ifndef UNSPOOL_ANALYSIS_DISASSEMBLY_H_
#define UNSPOOL_ANALYSIS_DISASSEMBLY_H_

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/cpu.h"
#include "cfi/registers.h"

namespace unspool::cfi {

using cpu::kMaxInstructionSize;

struct MemoryOperand {
  // Empty if a register that it needs is unknown.
  std::optional<uint64_t> Address(const Registers& registers,
                                  uint64_t thread_pointer) const {
    if ((base && !registers.Has(*base)) || (index && !registers.Has(*index)))
      return std::nullopt;
    const uint64_t sum = displacement + (base ? registers.Get(*base) : 0) +
                         (index ? registers.Get(*index) * scale : 0);
    return (sum & address_mask) + (is_thread_local ? thread_pointer : 0);
  }

  std::optional<uint8_t> base;
  std::optional<uint8_t> index;
  uint8_t scale;
  bool is_thread_local;
  bool is_write;
  uint32_t size;
  uint64_t displacement;
  uint64_t address_mask;
};

struct Disassembly {
  // kJump is also a call or a return. kTrap is what compilers emit to stop.
  enum class Kind : uint8_t { kOther, kJump, kTrap, kPrivileged };

  std::span<const MemoryOperand> memory() const {
    return {operands.data(), operand_count};
  }

  Kind kind = Kind::kOther;
  uint8_t size = 0;
  // Of a jump through a register. Any other indirect one reads memory()[0].
  std::optional<uint8_t> target_register = {};
  // The implied ones, such as a push's, come last.
  size_t operand_count = 0;
  std::array<MemoryOperand, 2> operands = {};
  char text[96] = {};
};

// Decodes the start of `bytes`, which lie at `address`. Empty if they are no
// instruction, or if the core was built without Zydis. On AArch64 it knows
// only traps, and shows all else as a number.
std::optional<Disassembly> Disassemble(std::string_view bytes,
                                       uint64_t address);

}  // namespace unspool::cfi

#endif  // UNSPOOL_ANALYSIS_DISASSEMBLY_H_
