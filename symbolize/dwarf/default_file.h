// Makes up for a fault of libdwarf before 0.1. In DWARF 5 it starts each
// sequence of a line table in file 0, where the standard says file 1. Its rows
// do not tell that from a real switch to file 0, which clang makes.
#ifndef UNSPOOL_SYMBOLIZE_DWARF_DEFAULT_FILE_H_
#define UNSPOOL_SYMBOLIZE_DWARF_DEFAULT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace unspool::symbolize::dwarf {

// For each row of the DWARF 5 table at `offset`, whether it comes before its
// sequence names a file.
std::vector<bool> RowsInDefaultFile(std::span<const uint8_t> section,
                                    uint64_t offset);

}  // namespace unspool::symbolize::dwarf

#endif  // UNSPOOL_SYMBOLIZE_DWARF_DEFAULT_FILE_H_
