// Runs the program that gives a line table's rows, of DWARF 2 to 5.
//
// libdwarf does too, but wrongly. 20210528 starts each sequence of DWARF 5 in
// file 0, and 2.1 ends a sequence at each row that begins an epilogue.
#ifndef UNSPOOL_SYMBOLIZE_DWARF_LINE_PROGRAM_H_
#define UNSPOOL_SYMBOLIZE_DWARF_LINE_PROGRAM_H_

#include <cstdint>
#include <functional>
#include <span>

namespace unspool::symbolize::dwarf {

struct LineRow {
  uint64_t address = 0;
  uint32_t file = 1;
  uint32_t line = 1;
  uint32_t column = 0;
  uint32_t discriminator = 0;
};

// `offset` is that of the table's header. Each row takes at least a byte, and
// the rows end at the first damage.
void RunLineProgram(
    std::span<const uint8_t> section, uint64_t offset,
    const std::function<void(const LineRow&, bool ends_sequence)>& visit);

}  // namespace unspool::symbolize::dwarf

#endif  // UNSPOOL_SYMBOLIZE_DWARF_LINE_PROGRAM_H_
