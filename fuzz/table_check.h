// Compares a section's precomputed table with its interpreter.
#ifndef UNSPOOL_FUZZ_TABLE_CHECK_H_
#define UNSPOOL_FUZZ_TABLE_CHECK_H_

#include "cfi/frame_section.h"
#include "cfi/search_table.h"

namespace unspool::fuzz {

// Seeds have their code in here.
inline constexpr AddressRange kTableCode = {0x10, 0x20'0000};

void CheckTable(cfi::FrameSection& section,
                const cfi::SearchTable* search_table);

}  // namespace unspool::fuzz

#endif  // UNSPOOL_FUZZ_TABLE_CHECK_H_
