#include "symbolize/dwarf/default_file.h"

#include <dwarf.h>

#include "base/memory/byte_cursor.h"

namespace unspool::symbolize::dwarf {

std::vector<bool> RowsInDefaultFile(std::span<const uint8_t> section,
                                    uint64_t offset) {
  // Version, address size and segment size; and from the shortest instruction
  // to the line range.
  constexpr uint64_t kBeforeHeaderSize = 4;
  constexpr uint64_t kBeforeOpcodeBase = 5;
  ByteSource bytes(section, 0);
  ByteCursor start(bytes, {offset, section.size()});
  const auto short_size = start.Read<uint32_t>();
  const bool is_64_bit = short_size == UINT32_MAX;
  ByteCursor program(
      bytes, start.Skip(is_64_bit ? start.Read<uint64_t>() : short_size));
  program.Skip(kBeforeHeaderSize);
  ByteCursor header(bytes, program.Skip(is_64_bit ? program.Read<uint64_t>()
                                                  : program.Read<uint32_t>()));
  header.Skip(kBeforeOpcodeBase);
  std::vector<uint8_t> operand_counts(header.Read<uint8_t>());
  for (size_t opcode = 1; opcode < operand_counts.size(); ++opcode)
    operand_counts[opcode] = header.Read<uint8_t>();

  std::vector<bool> rows;
  for (bool is_default = true; !program.at_end();) {
    const auto opcode = program.Read<uint8_t>();
    if (opcode == 0) {
      if (ByteCursor(bytes, program.Skip(program.ReadUleb128()))
              .Read<uint8_t>() != DW_LNE_end_sequence)
        continue;
      rows.push_back(false);
      is_default = true;
    } else if (opcode >= operand_counts.size() || opcode == DW_LNS_copy) {
      rows.push_back(is_default);
    } else if (opcode == DW_LNS_fixed_advance_pc) {
      program.Read<uint16_t>();
    } else {
      is_default &= opcode != DW_LNS_set_file;
      for (int i = 0; i < operand_counts[opcode]; ++i) program.ReadUleb128();
    }
  }
  return rows;
}

}  // namespace unspool::symbolize::dwarf
