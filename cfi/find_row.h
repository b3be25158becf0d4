// Finds the row for one address by interpreting CFI on the spot. Signal-safe.
#ifndef UNSPOOL_CFI_FIND_ROW_H_
#define UNSPOOL_CFI_FIND_ROW_H_

#include <cstdint>

#include "cfi/frame_section.h"
#include "cfi/row.h"
#include "cfi/search_table.h"

namespace unspool::cfi {

enum class RowLookup : uint8_t { kFound, kNotCovered, kMalformed };

// Linkers list empty FDEs too, even after a real one with the same start.
inline constexpr int kMaxEmptyFdesInARow = 64;

// Of all FDEs, the one that starts last at or before `address` decides, as in
// the precomputed table. With no usable `table` it reads the whole section.
RowLookup FindFde(FrameSection& section, const SearchTable* table,
                  uint64_t address, Fde* fde);

// `fde` must cover the address.
RowLookup FindRowInFde(const FrameSection& section, const Fde& fde,
                       uint64_t address, Row* row);

// Both in one.
inline RowLookup FindRow(FrameSection& section, const SearchTable* table,
                         uint64_t address, Row* row) {
  Fde fde;
  const RowLookup lookup = FindFde(section, table, address, &fde);
  return lookup == RowLookup::kFound ? FindRowInFde(section, fde, address, row)
                                     : lookup;
}

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_FIND_ROW_H_
