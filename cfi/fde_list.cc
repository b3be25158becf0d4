#include "cfi/fde_list.h"

#include <algorithm>

#include "cfi/find_row.h"

namespace unspool::cfi {
namespace {

FdeListing ListBySearchTable(FrameSection& section, const SearchTable& table,
                             ScratchVector<FdeSpan>* fdes) {
  FdeListing listing = FdeListing::kSound;
  uint64_t last_start = 0;
  int empty_in_a_row = 0;
  // FDEs that share their bytes would take quadratic time.
  uint64_t total_size = 0;
  for (uint64_t i = 0; i < table.size(); ++i) {
    const SearchTable::Entry entry = table[i];
    const std::optional<Fde> fde = section.ReadFde(entry.fde_address);
    const AddressRange code =
        fde ? fde->code : AddressRange{entry.code_start, UINT64_MAX};
    if (!fde) listing = FdeListing::kSomeMalformed;
    if (fde) total_size += fde->instructions.size();
    empty_in_a_row = code.empty() ? empty_in_a_row + 1 : 0;
    if ((entry.code_start < last_start ||
         (!code.empty() && code.start != entry.code_start) ||
         (empty_in_a_row == kMaxEmptyFdesInARow && !fdes->empty()) ||
         total_size > section.bytes().range().size()))
      return FdeListing::kBadSearchTable;
    last_start = entry.code_start;
    if (!code.empty()) fdes->Append({code, entry.fde_address});
  }
  return listing;
}

FdeListing ListByScan(FrameSection& section, ScratchVector<FdeSpan>* fdes) {
  bool is_sound = true;
  const bool is_whole = section.ForEachFde([&](uint64_t address) {
    const std::optional<Fde> fde = section.ReadFde(address);
    is_sound &= fde.has_value();
    if (fde && !fde->code.empty()) fdes->Append({fde->code, address});
  });
  const auto order = [](const FdeSpan& fde) {
    return std::pair(fde.code.start, fde.address);
  };
  if (!std::ranges::is_sorted(*fdes, {}, order))
    std::ranges::sort(*fdes, {}, order);
  return is_whole && is_sound ? FdeListing::kSound : FdeListing::kSomeMalformed;
}

}  // namespace

FdeListing ListFdes(FrameSection& section, const SearchTable* search_table,
                    ScratchVector<FdeSpan>* fdes) {
  const FdeListing listing =
      search_table != nullptr && search_table->size() != 0
          ? ListBySearchTable(section, *search_table, fdes)
          : ListByScan(section, fdes);
  for (size_t i = 1; i < fdes->size(); ++i) {
    AddressRange& code = (*fdes)[i - 1].code;
    code.end = std::min(code.end, (*fdes)[i].code.start);
  }
  return listing;
}

}  // namespace unspool::cfi
