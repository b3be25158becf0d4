#include "cli/inspect/declared_rules.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "cfi/fde_list.h"
#include "cfi/row_reader.h"
#include "cfi/table_builder.h"

namespace unspool::cli {
namespace {

std::string KeyOf(const cfi::Row& row) {
  return {reinterpret_cast<const char*>(&row),
          offsetof(cfi::Row, is_signal_frame) + 1};
}

// Calls visit(AddressRange) for the parts of `code` outside `taken`.
template <typename Visitor>
void ForEachFreePart(AddressRange code, std::span<const AddressRange> taken,
                     Visitor visit) {
  for (auto next =
           std::ranges::upper_bound(taken, code.start, {}, &AddressRange::end);
       next != taken.end() && next->start < code.end; ++next) {
    if (next->start > code.start) visit({code.start, next->start});
    code.start = next->end;
  }
  if (!code.empty()) visit(code);
}

}  // namespace

DeclaredRules::DeclaredRules(const Binary& binary)
    : rules_{{{}, cfi::CompactRule::FullCfi(), nullptr}} {
  for (const auto& cfi : binary.cfi())
    AddSection(*cfi, binary.code().front().Hull(binary.code().back()));
}

void DeclaredRules::AddSection(Binary::Cfi& cfi, AddressRange code) {
  const std::string name =
      cfi.section.layout().format == cfi::FrameFormat::kEhFrame
          ? ".eh_frame"
          : ".debug_frame";
  ScratchVector<cfi::FdeSpan> listed;
  cfi::FdeListing listing = ListFdes(cfi.section, cfi.search_table, &listed);
  if (listing == cfi::FdeListing::kBadSearchTable) {
    damage_.emplace_back(
        "The search table in .eh_frame_hdr is damaged, so captures may miss "
        "rules and no table is built.");
    listed.Resize(0);
    listing = ListFdes(cfi.section, nullptr, &listed);
  }
  if (listing != cfi::FdeListing::kSound)
    damage_.push_back("Some entries of " + name + " are malformed.");

  if (cfi::TableBuilder builder(code);
      builder.AddSection(cfi.section, cfi.search_table)) {
    table_size_ += builder.Finish().size();
    table_rows_ += builder.row_count();
  }

  const std::vector<AddressRange> taken = fdes_;
  absl::flat_hash_map<std::string, uint32_t> numbers;
  const auto add = [&](AddressRange range, uint32_t rule) {
    ForEachFreePart(range, taken, [&](AddressRange part) {
      spans_.push_back({part, rule});
    });
  };
  for (const cfi::FdeSpan& span : listed) {
    AddressRange rest = span.code.Intersection(code);
    ForEachFreePart(rest, taken,
                    [&](AddressRange part) { fdes_.push_back(part); });
    if (const std::optional<cfi::Fde> fde = cfi.section.ReadFde(span.address)) {
      for (cfi::RowReader rows(cfi.section, *fde);
           !rest.empty() && rows.Next();) {
        const auto [entry, is_new] =
            numbers.try_emplace(KeyOf(rows.row()), rules_.size());
        if (is_new)
          rules_.push_back({rows.row(),
                            cfi::CompactRule::FromRow(rows.row(), cfi.bytes),
                            &cfi.section});
        add(rows.code().Intersection(rest), entry->second);
        rest.start = std::max(rest.start, rows.code().end);
      }
    }
    add(rest, 0);
  }
  std::ranges::sort(spans_, {},
                    [](const Span& span) { return span.code.start; });
  std::ranges::sort(fdes_, {}, &AddressRange::start);
}

const DeclaredRules::Rule* DeclaredRules::At(uint64_t address) const {
  const auto span = std::ranges::upper_bound(
      spans_, address, {}, [](const Span& other) { return other.code.end; });
  return span != spans_.end() && span->code.Contains(address) ? &rule(*span)
                                                              : nullptr;
}

}  // namespace unspool::cli
