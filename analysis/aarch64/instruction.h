// The few instructions that make and unmake frames. All have 32 bits, so no
// decoder is needed. Signal-safe.
#ifndef UNSPOOL_ANALYSIS_AARCH64_INSTRUCTION_H_
#define UNSPOOL_ANALYSIS_AARCH64_INSTRUCTION_H_

#include <cstdint>
#include <optional>

#include "base/memory/byte_source.h"
#include "cfi/aarch64/dwarf_registers.h"

namespace unspool::cpu {

class Instruction {
 public:
  // A load or a store of whole registers at a fixed distance from another.
  struct Transfer {
    bool is_load;
    uint8_t base;
    // kPcRegister for a vector register, or none.
    uint8_t first;
    uint8_t second;
    int64_t offset;
    // What is added to the base afterwards.
    int64_t writeback;
  };

  // `target` = `source` + `amount`, where 31 is sp.
  struct Addition {
    uint8_t target;
    uint8_t source;
    int64_t amount;
  };

  // What cannot be read is udf #0.
  Instruction(ByteSource& code, uint64_t address) {
    if (address % 4 != 0 || !code.Read(address, &bits_)) bits_ = 0;
  }

  bool Is(uint32_t bits, uint32_t mask = UINT32_MAX) const {
    return (bits_ & mask) == bits;
  }

  bool is_direct_call() const { return Is(0x94000000, 0xfc000000); }
  // Also the forms that authenticate, in these three.
  bool is_call() const {
    return is_direct_call() || Is(0xd63f0000, 0xfeff0000);
  }
  bool is_indirect_jump() const { return Is(0xd61f0000, 0xfeff0000); }
  bool is_return() const {
    return Is(0xd65f03c0) || Is(0xd65f0bff, 0xfffffbff);
  }
  bool is_jump() const { return Is(0x14000000, 0xfc000000); }
  // b.cond, cbz, cbnz, tbz and tbnz.
  bool is_branch() const {
    return Is(0x54000000, 0xff000000) || Is(0x34000000, 0x7c000000);
  }
  // udf, brk, hlt, and returns through another register.
  bool is_stop() const {
    return Is(0, 0xffff0000) || Is(0xd4200000, 0xffe0001f) ||
           Is(0xd4400000, 0xffe0001f) ||
           (Is(0xd65f0000, 0xffff0000) && !is_return());
  }
  bool ends_straight_line() const {
    return is_call() || is_indirect_jump() || is_return() || is_jump() ||
           is_branch() || is_stop();
  }
  // Of an indirect jump or call.
  uint8_t target_register() const { return Field(5, 5); }

  // Of a direct call, a jump or a branch.
  int64_t distance() const {
    if (!is_branch()) return 4 * SignedField(0, 26);
    return 4 * SignedField(5, Is(0x36000000, 0x7e000000) ? 14 : 19);
  }

  std::optional<Addition> addition() const {
    if (!Is(0x91000000, 0xbf800000)) return std::nullopt;
    const int64_t amount = int64_t{Field(10, 12)} << 12 * Field(22, 1);
    return Addition{static_cast<uint8_t>(Field(0, 5)),
                    static_cast<uint8_t>(Field(5, 5)),
                    Field(30, 1) != 0 ? -amount : amount};
  }

  std::optional<Transfer> transfer() const {
    const bool is_vector = Field(26, 1) != 0;
    const auto general = [&](int shift) -> uint8_t {
      return is_vector || Field(shift, 5) == 31 ? kPcRegister : Field(shift, 5);
    };
    Transfer result = {Field(22, 1) != 0,
                       static_cast<uint8_t>(Field(5, 5)),
                       general(0),
                       kPcRegister,
                       0,
                       0};
    // As in a pair: 1 moves the base afterwards, 2 not at all, and 3 before.
    uint32_t indexing = 2;
    if (Is(0x28000000, 0x3a000000) && (is_vector || Field(30, 2) == 2)) {
      result.second = general(10);
      result.offset = SignedField(15, 7) * (is_vector ? 4 << Field(30, 2) : 8);
      indexing = Field(23, 2);
    } else if (Is(0xf9000000, 0xfb800000)) {
      result.offset = 8 * Field(10, 12);
    } else if (Is(0xf8000000, 0xfba00000) || Is(0x3c800000, 0xffa00000)) {
      result.offset = SignedField(12, 9);
      indexing = Field(10, 2);
    } else {
      return std::nullopt;
    }
    if (indexing % 2 == 1) result.writeback = result.offset;
    if (indexing == 1) result.offset = 0;
    return result;
  }

  // stp x29, x30 or ldp x29, x30, through sp.
  bool MovesFrameRecord(bool is_load) const {
    const std::optional<Transfer> moved = transfer();
    return moved && moved->is_load == is_load && moved->base == kSpRegister &&
           moved->first == kFpRegister && moved->second == kLinkRegister;
  }

  // How far it moves sp. Empty if it sets sp in another way.
  std::optional<int64_t> sp_change() const {
    if (const auto moved = transfer())
      return moved->base == kSpRegister ? moved->writeback : 0;
    if (const auto sum = addition();
        sum && sum->target == kSpRegister && sum->source == kSpRegister)
      return sum->amount;
    // Sums and masks with an immediate or an extended register, SVE's addvl and
    // addpl, and other transfers that move their base.
    const bool sets_sp =
        Field(0, 5) == kSpRegister &&
        (Is(0x11000000, 0x3f000000) || Is(0x0b200000, 0x3fe00000) ||
         (Is(0x12000000, 0x1f800000) && Field(29, 2) != 3) ||
         Is(0x04205000, 0xffa0f000));
    const bool moves_sp =
        Field(5, 5) == kSpRegister &&
        (Is(0x38000400, 0x3b200400) || Is(0x28800000, 0x3a800000) ||
         Is(0x0c800000, 0xbe800000));
    return sets_sp || moves_sp ? std::nullopt : std::optional<int64_t>(0);
  }

  // For one that is no transfer. It errs towards true.
  bool MayWrite(uint8_t number) const {
    const bool is_integer_arithmetic =
        Is(0x10000000, 0x1c000000) || Is(0x0a000000, 0x0e000000);
    const bool is_integer_load =
        Is(0x08000000, 0x0e000000) &&
        (Field(22, 2) != 0 || Is(0x18000000, 0x3b000000) ||
         Is(0x38200000, 0x3f200c00));
    // mrs, and moves from a vector register.
    const bool is_move = Is(0xd5300000, 0xfff00000) ||
                         Is(0x1e200000, 0x5f20fc00) ||
                         Is(0x0e002c00, 0xbfe0ec00);
    return ((is_integer_arithmetic || is_integer_load || is_move) &&
            Field(0, 5) == number) ||
           (Is(0x28400000, 0x3e400000) && Field(10, 5) == number);
  }

 private:
  uint32_t Field(int shift, int width) const {
    return bits_ >> shift & ((1U << width) - 1);
  }
  int64_t SignedField(int shift, int width) const {
    return static_cast<int32_t>(bits_ << (32 - shift - width)) >> (32 - width);
  }

  uint32_t bits_ = 0;
};

// How far the straight-line code before `address` has lowered sp, taking it for
// a prologue. Empty if that cannot be told.
inline std::optional<uint64_t> DepthOfPrologue(ByteSource& code,
                                               uint64_t address) {
  constexpr uint64_t kMaxLength = 32 * 4;
  uint64_t depth = 0;
  for (uint64_t back = 4; back <= kMaxLength; back += 4) {
    const Instruction earlier(code, address - back);
    if (earlier.ends_straight_line()) break;
    const std::optional<int64_t> change = earlier.sp_change();
    if (!change || *change > 0) return std::nullopt;
    depth -= *change;
  }
  return depth;
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_ANALYSIS_AARCH64_INSTRUCTION_H_
