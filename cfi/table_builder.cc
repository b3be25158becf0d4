#include "cfi/table_builder.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "cfi/row_reader.h"

namespace unspool::cfi {

struct TableBuilder::ListedFde {
  AddressRange code;
  uint64_t address;

  bool operator<(const ListedFde& other) const {
    return code.start != other.code.start ? code.start < other.code.start
                                          : address < other.address;
  }
};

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

void TableBuilder::ListFdes(FrameSection& section,
                            const SearchTable* search_table,
                            ScratchVector<ListedFde>* fdes) {
  const auto list = [&](uint64_t address, AddressRange code_if_malformed) {
    const std::optional<Fde> fde = section.ReadFde(address);
    if (!fde) met_malformed_cfi_ = true;
    const AddressRange code = fde ? fde->code : code_if_malformed;
    if (!code.empty()) fdes->Append({code, address});
  };
  if (search_table != nullptr && search_table->size() != 0) {
    for (uint64_t i = 0; i < search_table->size(); ++i) {
      const SearchTable::Entry entry = (*search_table)[i];
      list(entry.fde_address, {entry.code_start, code_.end});
    }
  } else if (!section.ForEachFde([&](uint64_t fde) { list(fde, {}); })) {
    met_malformed_cfi_ = true;
  }
  if (!std::is_sorted(fdes->begin(), fdes->end())) {
    std::sort(fdes->begin(), fdes->end());
  }
}

void TableBuilder::AddSection(FrameSection& section,
                              const SearchTable* search_table) {
  ScratchVector<ListedFde> fdes;
  ListFdes(section, search_table, &fdes);
  out_of_memory_ = !fdes.ok();
  for (size_t i = 0; i < fdes.size(); ++i) {
    AddressRange code = fdes[i].code;
    if (i + 1 < fdes.size()) {
      code.end = std::min(code.end, fdes[i + 1].code.start);
    }
    if (!code.Intersection(code_).empty()) {
      AddFde(section, fdes[i].address, code);
    }
  }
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
