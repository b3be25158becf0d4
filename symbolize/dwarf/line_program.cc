#include "symbolize/dwarf/line_program.h"

#include <dwarf.h>

#include <array>
#include <optional>
#include <utility>

#include "base/memory/byte_cursor.h"

namespace unspool::symbolize::dwarf {
namespace {

struct LineHeader {
  AddressRange program;
  uint8_t instruction_unit;
  int8_t line_base;
  uint8_t line_range;
  uint8_t opcode_base;
  std::array<uint8_t, 256> operand_counts;
};

std::optional<LineHeader> ReadLineHeader(ByteSource& bytes, uint64_t offset) {
  ByteCursor start(bytes, {offset, bytes.range().end});
  const auto short_size = start.Read<uint32_t>();
  const bool is_64_bit = short_size == UINT32_MAX;
  ByteCursor unit(bytes,
                  start.Skip(is_64_bit ? start.Read<uint64_t>() : short_size));
  const auto version = unit.Read<uint16_t>();
  // The sizes of an address and of a segment.
  if (version >= 5) unit.Skip(2);
  ByteCursor fields(bytes, unit.Skip(is_64_bit ? unit.Read<uint64_t>()
                                               : unit.Read<uint32_t>()));
  LineHeader header = {};
  header.program = unit.rest();
  header.instruction_unit = fields.Read<uint8_t>();
  // The operations in an instruction, and whether rows are statements.
  fields.Skip(version >= 4 ? 2 : 1);
  header.line_base = fields.Read<int8_t>();
  header.line_range = fields.Read<uint8_t>();
  header.opcode_base = fields.Read<uint8_t>();
  for (int opcode = 1; opcode < header.opcode_base; ++opcode)
    header.operand_counts[opcode] = fields.Read<uint8_t>();
  if (!fields.ok() || version < 2 || version > 5 || header.line_range == 0)
    return std::nullopt;
  return header;
}

}  // namespace

void RunLineProgram(
    std::span<const uint8_t> section, uint64_t offset,
    const std::function<void(const LineRow&, bool ends_sequence)>& visit) {
  ByteSource bytes(section, 0);
  const std::optional<LineHeader> header = ReadLineHeader(bytes, offset);
  if (!header) return;
  LineRow row;
  const auto advance = [&](uint64_t units) {
    row.address += units * header->instruction_unit;
  };
  const auto add_row = [&] {
    visit(row, false);
    row.discriminator = 0;
  };
  for (ByteCursor program(bytes, header->program); !program.at_end();) {
    const auto opcode = program.Read<uint8_t>();
    if (opcode != 0 && opcode >= header->opcode_base) {
      const int special = opcode - header->opcode_base;
      advance(special / header->line_range);
      row.line += header->line_base + special % header->line_range;
      add_row();
      continue;
    }
    switch (opcode) {
      case 0: {
        ByteCursor extended(bytes, program.Skip(program.ReadUleb128()));
        const auto kind = extended.Read<uint8_t>();
        if (kind == DW_LNE_set_address) row.address = extended.Read<uint64_t>();
        if (kind == DW_LNE_set_discriminator)
          row.discriminator = extended.ReadUleb128();
        if (kind == DW_LNE_end_sequence) visit(std::exchange(row, {}), true);
        break;
      }
      case DW_LNS_copy:
        add_row();
        break;
      case DW_LNS_advance_pc:
        advance(program.ReadUleb128());
        break;
      case DW_LNS_advance_line:
        row.line += program.ReadSleb128();
        break;
      case DW_LNS_set_file:
        row.file = program.ReadUleb128();
        break;
      case DW_LNS_set_column:
        row.column = program.ReadUleb128();
        break;
      case DW_LNS_const_add_pc:
        advance((UINT8_MAX - header->opcode_base) / header->line_range);
        break;
      case DW_LNS_fixed_advance_pc:
        row.address += program.Read<uint16_t>();
        break;
      default:
        for (int i = 0; i < header->operand_counts[opcode]; ++i)
          program.ReadUleb128();
    }
  }
}

}  // namespace unspool::symbolize::dwarf
