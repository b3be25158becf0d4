// The psABI's DWARF register numbers.
#ifndef UNSPOOL_CFI_X86_64_DWARF_REGISTERS_H_
#define UNSPOOL_CFI_X86_64_DWARF_REGISTERS_H_

#include <cstdint>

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

}  // namespace unspool::cpu

#endif  // UNSPOOL_CFI_X86_64_DWARF_REGISTERS_H_
