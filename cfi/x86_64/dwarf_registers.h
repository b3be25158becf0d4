// The psABI's DWARF register numbers.
#ifndef UNSPOOL_CFI_X86_64_DWARF_REGISTERS_H_
#define UNSPOOL_CFI_X86_64_DWARF_REGISTERS_H_

#include <cstdint>
#include <optional>

namespace unspool::cpu {

enum DwarfRegister : uint8_t {
  kRax,
  kRdx,
  kRcx,
  kRbx,
  kRsi,
  kRdi,
  kRbp,
  kRsp,
  kR8,
  kR9,
  kR10,
  kR11,
  kR12,
  kR13,
  kR14,
  kR15,
  kRip,
};

inline constexpr uint8_t kPcRegister = kRip;
inline constexpr uint8_t kSpRegister = kRsp;
inline constexpr uint8_t kFpRegister = kRbp;
// Higher numbers are vector registers, which never locate a frame.
inline constexpr uint8_t kRegisterCount = 17;

inline constexpr char kRegisterNames[kRegisterCount][4] = {
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
    "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip"};

// A bit for each register that the psABI has a call preserve.
inline constexpr uint64_t kCalleeSavedRegisters =
    1 << kRbx | 1 << kRbp | 1 << kR12 | 1 << kR13 | 1 << kR14 | 1 << kR15;

// The value of a register that is the same in all frames.
inline std::optional<uint64_t> ConstantRegister(uint64_t /*number*/) {
  return std::nullopt;
}

// Whether a DW_CFA_* opcode is this CPU's own, with no operand and no effect
// here.
constexpr bool IsIgnoredCfaOpcode(uint8_t /*opcode*/) { return false; }

}  // namespace unspool::cpu

#endif  // UNSPOOL_CFI_X86_64_DWARF_REGISTERS_H_
