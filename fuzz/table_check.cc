#include "fuzz/table_check.h"

#include <vector>

#include "cfi/find_row.h"
#include "cfi/row_reader.h"
#include "cfi/table_builder.h"
#include "fuzz/harness.h"

namespace unspool::fuzz {
namespace {

using cfi::CompactRule;

// Either side of where rules change, for a sample of them.
std::vector<uint64_t> EdgesOf(cfi::FrameSection& section,
                              const cfi::SearchTable* search_table) {
  constexpr size_t kMaxFdes = 12;
  constexpr int kMaxRows = 6;
  std::vector<uint64_t> fdes;
  std::vector<uint64_t> edges;
  for (uint64_t i = 0;
       search_table != nullptr && i < std::min(search_table->size(), kMaxFdes);
       ++i) {
    fdes.push_back((*search_table)[i].fde_address);
    edges.push_back((*search_table)[i].code_start);
  }
  if (fdes.empty())
    section.ForEachFde([&](uint64_t address) { fdes.push_back(address); });
  fdes.resize(std::min(fdes.size(), kMaxFdes));
  for (const uint64_t address : fdes) {
    const std::optional<cfi::Fde> fde = section.ReadFde(address);
    if (!fde) continue;
    edges.insert(edges.end(), {fde->code.start, fde->code.end});
    cfi::RowReader rows(section, *fde);
    for (int i = 0; i < kMaxRows && rows.Next(); ++i) {
      FUZZ_CHECK(!rows.code().empty() &&
                 fde->code.Contains(rows.code().start, rows.code().size()));
      edges.push_back(rows.code().end);
    }
  }
  return edges;
}

CompactRule Interpret(cfi::FrameSection& section,
                      const cfi::SearchTable* search_table, uint64_t address) {
  const StepLimit limit(20'000 + 1000 * section.bytes().range().size());
  cfi::Row row;
  switch (cfi::FindRow(section, search_table, address, &row)) {
    case cfi::RowLookup::kFound:
      return CompactRule::FromRow(row, section.bytes());
    case cfi::RowLookup::kMalformed:
      return CompactRule::FullCfi();
    default:
      return CompactRule::None();
  }
}

}  // namespace

void CheckTable(cfi::FrameSection& section,
                const cfi::SearchTable* search_table) {
  cfi::TableBuilder builder(kTableCode);
  {
    const StepLimit limit(50'000 + 1000 * section.bytes().range().size());
    if (!builder.AddSection(section, search_table)) return;
  }
  const WriterLock lock;
  Block* const block = Block::Create(lock, {builder.Finish()});
  FUZZ_CHECK(block != nullptr);
  for (const uint64_t edge : EdgesOf(section, search_table)) {
    for (const uint64_t address : {edge - 1, edge}) {
      FUZZ_CHECK(cfi::LookUpRule(BlockView(block), 0, address) ==
                 (kTableCode.Contains(address)
                      ? Interpret(section, search_table, address)
                      : CompactRule::None()));
    }
  }
  Block::Destroy(lock, block);
}

}  // namespace unspool::fuzz
