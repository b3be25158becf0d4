#include "cfi/table_builder.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "cfi/fde_list.h"
#include "cfi/row_reader.h"

namespace unspool::cfi {

TableBuilder::TableBuilder(AddressRange code) : code_(code) {
  words_.Resize(sizeof header_ / 4);
}

void TableBuilder::Add(AddressRange code, CompactRule rule) {
  code = code.Intersection(code_);
  if (code.empty()) return;
  if (code.start != covered_end_) AppendRow(covered_end_, CompactRule::None());
  AppendRow(code.start, rule);
  covered_end_ = code.end;
}

void TableBuilder::AppendRow(uint64_t address, CompactRule rule) {
  if (rule == last_rule_) return;
  last_rule_ = rule;
  if (header_.row_count == 0) header_.start = address;
  const uint64_t distance = address - header_.start;
  while (first_rows_.size() <= distance >> kTablePageBits && first_rows_.ok()) {
    first_rows_.Append(header_.row_count);
  }
  words_.Append(distance << CompactRule::kBits | rule.bits());
  ++header_.row_count;
}

bool TableBuilder::AddSection(FrameSection& section,
                              const SearchTable* search_table) {
  if (code_.size() > kMaxCodeSize) return false;
  ScratchVector<FdeSpan> fdes;
  const FdeListing listing = ListFdes(section, search_table, &fdes);
  if (listing == FdeListing::kBadSearchTable) return false;
  met_malformed_cfi_ = listing != FdeListing::kSound;
  out_of_memory_ = !fdes.ok();
  for (const FdeSpan& fde : fdes) {
    if (const AddressRange code = fde.code.Intersection(code_); !code.empty())
      AddFde(section, fde.address, code);
  }
  return true;
}

[[gnu::flatten]] void TableBuilder::AddFde(FrameSection& section,
                                           uint64_t fde_address,
                                           AddressRange code) {
  if (const std::optional<Fde> fde = section.ReadFde(fde_address)) {
    for (RowReader reader(section, *fde); !code.empty() && reader.Next();) {
      Add(reader.code().Intersection(code),
          CompactRule::FromRow(reader.row(), section.bytes()));
      code.start = std::max(code.start, reader.code().end);
    }
  }
  if (code.empty()) return;
  met_malformed_cfi_ = true;
  Add(code, CompactRule::FullCfi());
}

std::span<const uint8_t> TableBuilder::Finish() {
  AppendRow(covered_end_, CompactRule::None());
  header_.page_count = first_rows_.size();
  if (!first_rows_.empty()) first_rows_.Append(header_.row_count);
  words_.Append({first_rows_.begin(), first_rows_.end()});
  if (out_of_memory_ || !words_.ok() || !first_rows_.ok()) return {};
  std::memcpy(words_.begin(), &header_, sizeof header_);
  return words_.bytes();
}

}  // namespace unspool::cfi
