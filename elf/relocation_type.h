// What a relocation in a data section does, on any CPU. Signal-safe.
#ifndef UNSPOOL_ELF_RELOCATION_TYPE_H_
#define UNSPOOL_ELF_RELOCATION_TYPE_H_

#include <cstdint>

namespace unspool::elf {

struct RelocationType {
  // Of the field, in bytes: 0, 4 or 8.
  uint8_t size = 0;
  bool is_signed = false;
  bool is_pc_relative = false;
};

}  // namespace unspool::elf

#endif  // UNSPOOL_ELF_RELOCATION_TYPE_H_
