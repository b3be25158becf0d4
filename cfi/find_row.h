// Finds the row for one address by interpreting CFI on the spot. Signal-safe.
#ifndef UNSPOOL_CFI_FIND_ROW_H_
#define UNSPOOL_CFI_FIND_ROW_H_

#include <cstdint>

#include "cfi/frame_section.h"
#include "cfi/row.h"
#include "cfi/search_table.h"

namespace unspool::cfi {

enum class RowLookup : uint8_t { kFound, kNotCovered, kMalformed };

// Of all FDEs, the one that starts last at or before `address` decides, as in
// the precomputed table. With no usable `table` it reads the whole section.
RowLookup FindRow(FrameSection& section, const SearchTable* table,
                  uint64_t address, Row* row);

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_FIND_ROW_H_
