#include "cfi/find_row.h"

#include <optional>

#include "cfi/row_reader.h"

namespace unspool::cfi {
namespace {

RowLookup SearchForFde(FrameSection& section, const SearchTable& table,
                       uint64_t address, Fde* found) {
  uint64_t index = table.CountUpTo(address);
  for (int i = 0; i < kMaxEmptyFdesInARow && index > 0; ++i) {
    const std::optional<Fde> fde = section.ReadFde(table[--index].fde_address);
    if (!fde) return RowLookup::kMalformed;
    *found = *fde;
    if (!fde->code.empty()) break;
  }
  return RowLookup::kFound;
}

void ScanForFde(FrameSection& section, uint64_t address, Fde* found) {
  section.ForEachFde([&](uint64_t fde_address) {
    const std::optional<Fde> fde = section.ReadFde(fde_address);
    if (fde && !fde->code.empty() && fde->code.start <= address &&
        fde->code.start >= found->code.start) {
      *found = *fde;
    }
  });
}

}  // namespace

RowLookup FindFde(FrameSection& section, const SearchTable* table,
                  uint64_t address, Fde* fde) {
  *fde = {};
  if (table == nullptr || table->size() == 0) {
    ScanForFde(section, address, fde);
  } else if (SearchForFde(section, *table, address, fde) ==
             RowLookup::kMalformed) {
    return RowLookup::kMalformed;
  }
  return fde->code.Contains(address) ? RowLookup::kFound
                                     : RowLookup::kNotCovered;
}

RowLookup FindRowInFde(const FrameSection& section, const Fde& fde,
                       uint64_t address, Row* row) {
  for (RowReader reader(section, fde); reader.Next();) {
    if (reader.code().Contains(address)) {
      *row = reader.row();
      return RowLookup::kFound;
    }
  }
  return RowLookup::kMalformed;
}

}  // namespace unspool::cfi
