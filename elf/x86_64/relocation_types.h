// The relocations that x86-64 compilers put in CFI and debug info.
// Signal-safe.
#ifndef UNSPOOL_ELF_X86_64_RELOCATION_TYPES_H_
#define UNSPOOL_ELF_X86_64_RELOCATION_TYPES_H_

#include <elf.h>

#include <cstdint>
#include <optional>

#include "elf/relocation_type.h"

namespace unspool::cpu {

constexpr std::optional<elf::RelocationType> RelocationTypeOf(uint32_t number) {
  switch (number) {
    case R_X86_64_NONE:
    // Debug info has these for thread-local variables, which nobody here reads.
    case R_X86_64_DTPOFF32:
    case R_X86_64_DTPOFF64:
      return elf::RelocationType{};
    case R_X86_64_32:
      return elf::RelocationType{.size = 4};
    case R_X86_64_32S:
      return elf::RelocationType{.size = 4, .is_signed = true};
    case R_X86_64_64:
      return elf::RelocationType{.size = 8};
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
      return elf::RelocationType{
          .size = 4, .is_signed = true, .is_pc_relative = true};
    case R_X86_64_PC64:
      return elf::RelocationType{.size = 8, .is_pc_relative = true};
    default:
      return std::nullopt;
  }
}

// Whether a linker may rewrite the instruction that has `byte` just before a
// relocated field. It does that to references through the GOT, whose ModRM byte
// is rip-relative.
constexpr bool CanBeRelaxed(uint8_t byte) { return (byte & 0xc7) == 0x05; }

}  // namespace unspool::cpu

#endif  // UNSPOOL_ELF_X86_64_RELOCATION_TYPES_H_
