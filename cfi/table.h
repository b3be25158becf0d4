// The precomputed table: a compact rule for each address. Signal-safe.
//
//   TableHeader
//   uint32_t rows[row_count]              12 address bits, then a CompactRule
//   uint32_t first_rows[page_count + 1]   where each 4 KiB of code starts
//
// A row holds until the next one starts, also across pages. It holds its rule
// and not a number for it, so there is no limit on how many rules differ.
#ifndef UNSPOOL_CFI_TABLE_H_
#define UNSPOOL_CFI_TABLE_H_

#include <cstddef>
#include <cstdint>

#include "base/sync/block.h"
#include "cfi/cpu.h"

namespace unspool::cfi {

struct TableHeader {
  // The address of the first row, from which pages are counted.
  uint64_t start;
  uint32_t row_count;
  uint32_t page_count;
};
static_assert(sizeof(TableHeader) == 16);

inline constexpr int kTablePageBits = 32 - CompactRule::kBits;
inline constexpr uint32_t kTableRuleMask = (1 << CompactRule::kBits) - 1;

// Looks in the table that lies at `offset` in `block`.
inline CompactRule LookUpRule(const BlockView& block, size_t offset,
                              uint64_t address) {
  const auto header = block.LoadStruct<TableHeader>(offset);
  const uint64_t distance = address - header.start;
  const uint64_t page = distance >> kTablePageBits;
  if (page >= header.page_count) return CompactRule::None();

  const auto word = [&](uint64_t index) {
    return block.Load<uint32_t>(offset + sizeof header + 4 * index);
  };
  const uint32_t key = distance << CompactRule::kBits | kTableRuleMask;
  // Start at the last row of the pages before, which holds if none here does.
  uint32_t row = word(header.row_count + page) - 1;
  uint32_t count = word(header.row_count + page + 1) - row;
  while (count > 1) {
    const uint32_t half = count / 2;
    row += word(row + half) <= key ? half : 0;
    count -= half;
  }
  return CompactRule(word(row) & kTableRuleMask);
}

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_TABLE_H_
