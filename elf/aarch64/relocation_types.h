// The relocations that AArch64 compilers put in CFI and debug info.
// Signal-safe.
#ifndef UNSPOOL_ELF_AARCH64_RELOCATION_TYPES_H_
#define UNSPOOL_ELF_AARCH64_RELOCATION_TYPES_H_

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "elf/relocation_type.h"

namespace unspool::cpu {

constexpr std::optional<elf::RelocationType> RelocationTypeOf(uint32_t number) {
  switch (number) {
    case R_AARCH64_NONE:
    // Debug info has this for thread-local variables, which nobody here reads.
    case R_AARCH64_TLS_DTPREL:
      return elf::RelocationType{};
    case R_AARCH64_ABS32:
      return elf::RelocationType{.size = 4};
    case R_AARCH64_ABS64:
      return elf::RelocationType{.size = 8};
    case R_AARCH64_PREL32:
      return elf::RelocationType{
          .size = 4, .is_signed = true, .is_pc_relative = true};
    case R_AARCH64_PREL64:
      return elf::RelocationType{.size = 8, .is_pc_relative = true};
    default:
      return std::nullopt;
  }
}

// A linker fills in immediates that are zero in the object, and may replace
// their instructions. `code` starts at an instruction.
inline bool MayBeRelocated(std::span<const uint8_t> code, size_t index) {
  constexpr struct {
    uint32_t mask, bits;
  } kWithZeroImmediate[] = {
      {0xffffffff, 0},           // an address among the code
      {0x7fffffff, 0x14000000},  // b, bl
      {0xffffffe0, 0x54000000},  // b.cond
      {0x7fffffe0, 0x10000000},  // adr, adrp
      {0xffbffc00, 0x91000000},  // add
      {0x3b3ffc00, 0x39000000},  // ldr, str
      {0x3bffffe0, 0x18000000},  // ldr of a literal
      {0x1f9fffe0, 0x12800000},  // movz, movk, movn
  };
  uint32_t word;
  std::memcpy(&word, &code[index / 4 * 4], 4);
  for (const auto [mask, bits] : kWithZeroImmediate) {
    if ((word & mask) == bits) return true;
  }
  return false;
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_ELF_AARCH64_RELOCATION_TYPES_H_
