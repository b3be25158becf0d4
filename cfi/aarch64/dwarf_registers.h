// The DWARF register numbers of Arm's 64-bit ABI. x0 to x30 are 0 to 30.
#ifndef UNSPOOL_CFI_AARCH64_DWARF_REGISTERS_H_
#define UNSPOOL_CFI_AARCH64_DWARF_REGISTERS_H_

#include <sys/auxv.h>

#include <cstdint>
#include <optional>

#include "base/auxv.h"

namespace unspool::cpu {

inline constexpr uint8_t kFpRegister = 29;
inline constexpr uint8_t kLinkRegister = 30;
inline constexpr uint8_t kSpRegister = 31;
inline constexpr uint8_t kPcRegister = 32;

// Higher numbers are vector and system registers, which no frame restores here.
inline constexpr uint8_t kRegisterCount = 33;

inline constexpr char kRegisterNames[kRegisterCount][4] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc"};

// A bit for each register that the AAPCS64 has a call preserve: x19 to x29.
inline constexpr uint64_t kCalleeSavedRegisters = (1 << 30) - (1 << 19);

// The value of a register that is the same in all frames. The size of a frame
// with SVE vectors is given in VG, the number of words in a vector.
inline std::optional<uint64_t> ConstantRegister(uint64_t number) {
  constexpr uint64_t kVectorGranule = 46;
  if (number != kVectorGranule || (AuxiliaryValue(AT_HWCAP) & HWCAP_SVE) == 0)
    return std::nullopt;
  register uint64_t x0 asm("x0");
  // cntd x0, which the assembler knows only if the build asks for SVE.
  asm volatile(".inst 0x04e0e3e0" : "=r"(x0));
  return uint64_t{x0};
}

// Whether a DW_CFA_* opcode is this CPU's own, with no operand and no effect
// here. These two say that the return address is signed from now on, or no
// longer.
constexpr bool IsIgnoredCfaOpcode(uint8_t opcode) {
  return opcode == 0x2c || opcode == 0x2d;
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_CFI_AARCH64_DWARF_REGISTERS_H_
