// Builds the table of cfi/table.h.
#ifndef UNSPOOL_CFI_TABLE_BUILDER_H_
#define UNSPOOL_CFI_TABLE_BUILDER_H_

#include <cstdint>
#include <span>

#include "base/address_range.h"
#include "base/memory/scratch_vector.h"
#include "cfi/cpu.h"
#include "cfi/frame_section.h"
#include "cfi/search_table.h"
#include "cfi/table.h"

namespace unspool::cfi {

class TableBuilder {
 public:
  // From the lowest address to the highest. Each 4 KiB of it costs a word.
  static constexpr uint64_t kMaxCodeSize = uint64_t{16} << 30;

  // Rules for addresses outside `code` are dropped.
  explicit TableBuilder(AddressRange code);

  // Ranges must come in rising order, and must not overlap.
  void Add(AddressRange code, CompactRule rule);

  // Adds what FindRow would find. Malformed CFI becomes FullCfi rules, so that
  // a walk which gets there reports it. Call it on an empty builder. Returns
  // false if the code is too large, or if no table could stand for the search
  // table because that is damaged.
  bool AddSection(FrameSection& section, const SearchTable* search_table);

  uint32_t row_count() const { return header_.row_count; }
  bool empty() const { return header_.row_count == 0; }
  bool met_malformed_cfi() const { return met_malformed_cfi_; }

  // The table, which lives as long as the builder. Empty if memory ran out.
  std::span<const uint8_t> Finish();

 private:
  void AddFde(FrameSection& section, uint64_t fde_address, AddressRange code);
  void AppendRow(uint64_t address, CompactRule rule);

  AddressRange code_;
  TableHeader header_ = {};
  // Room for the header, then the rows.
  ScratchVector<uint32_t> words_;
  ScratchVector<uint32_t> first_rows_;
  uint64_t covered_end_ = 0;
  CompactRule last_rule_ = CompactRule::None();
  bool met_malformed_cfi_ = false;
  bool out_of_memory_ = false;
};

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_TABLE_BUILDER_H_
