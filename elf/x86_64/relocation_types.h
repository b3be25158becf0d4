// The relocations that x86-64 compilers put in CFI and debug info.
// Signal-safe.
#ifndef UNSPOOL_ELF_X86_64_RELOCATION_TYPES_H_
#define UNSPOOL_ELF_X86_64_RELOCATION_TYPES_H_

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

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

// A linker fills in fields that are zero in the object, and may change the
// instruction that leads up to one. `code` has 8 bytes on either side of
// `index`.
inline bool MayBeRelocated(std::span<const uint8_t> code, size_t index) {
  constexpr size_t kFieldSize = 4;
  constexpr size_t kReach = 3;
  for (size_t field = index - kReach; field <= index + kReach; ++field) {
    // A zero before it is the margin, or part of the same field.
    const bool reaches_index =
        field <= index || code[field - 1] == 0 || CanBeRelaxed(code[field - 1]);
    if (reaches_index &&
        std::ranges::count(code.subspan(field, kFieldSize), 0) == kFieldSize) {
      return true;
    }
  }
  return false;
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_ELF_X86_64_RELOCATION_TYPES_H_
