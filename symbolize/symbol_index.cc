#include "symbolize/symbol_index.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "elf/function_symbol.h"
#include "elf/symbols.h"

namespace unspool::symbolize {
namespace {

const ElfFile::Section* TableOfType(const ElfFile& file, uint32_t type) {
  const auto found = std::ranges::find(
      file.sections(), type,
      [](const auto& section) { return section.header.sh_type; });
  return found == file.sections().end() ? nullptr : &*found;
}

// Empty if the symbol is not in a section of code.
AddressRange CodeSectionOf(const ElfFile& file, const Elf64_Sym& symbol) {
  if (symbol.st_shndx >= file.sections().size()) return {};
  const Elf64_Shdr& section = file.sections()[symbol.st_shndx].header;
  if ((section.sh_flags & SHF_EXECINSTR) == 0) return {};
  return AddressRange::Sized(section.sh_addr, section.sh_size);
}

Elf64_Sym SymbolAt(const Bytes& table, size_t index) {
  Elf64_Sym symbol;
  std::memcpy(&symbol, table.data() + index * sizeof symbol, sizeof symbol);
  return symbol;
}

size_t LastFileSymbol(const Bytes& table) {
  size_t index = table.size() / sizeof(Elf64_Sym);
  while (index > 0 &&
         ELF64_ST_TYPE(SymbolAt(table, --index).st_info) != STT_FILE) {
  }
  return index;
}

// Go's linker says that all of Go's code is from this file.
bool IsPlaceholder(std::string_view file) { return file == "go.go"; }

// The assembler's own labels, and AArch64's marks of code and data.
bool IsMark(std::string_view name) {
  return name.empty() || name.starts_with(".L") || name.starts_with('$');
}

}  // namespace

Status SymbolIndex::Add(const ElfFile& file, const Loading& loading) {
  if (const auto* table = TableOfType(file, SHT_SYMTAB))
    return AddTable(file, *table, loading);
  Status status;
  if (const auto* table = TableOfType(file, SHT_DYNSYM))
    status = AddTable(file, *table, loading);
  const ElfFile::Section* mini = file.Find(".gnu_debugdata");
  if (mini == nullptr) return status;
  const StatusOr<Bytes> bytes = file.Load(*mini, loading);
  if (!bytes.ok()) return bytes.status();
  const auto inner =
      ElfFile::View(bytes->view(), file.path() + " (.gnu_debugdata)");
  if (!inner.ok()) return inner.status();
  if (const auto* table = TableOfType(**inner, SHT_SYMTAB))
    status.Update(AddTable(**inner, *table, loading));
  return status;
}

Status SymbolIndex::AddTable(const ElfFile& file, const ElfFile::Section& table,
                             const Loading& loading) {
  if (!elf::SymbolTable::Of(file.image(), table.header) ||
      table.header.sh_link >= file.sections().size()) {
    return Status("the symbol table of '" + file.path() + "' is damaged");
  }
  const StatusOr<Bytes> symbols = file.Load(table, loading);
  if (!symbols.ok()) return symbols.status();
  StatusOr<Bytes> names =
      file.Load(file.sections()[table.header.sh_link], loading);
  if (!names.ok()) return names.status();

  std::vector<uint64_t> starts;
  std::vector<std::pair<AddressRange, Symbol>> labels;
  bool has_local_functions = false;
  const size_t count = symbols->size() / sizeof(Elf64_Sym);
  const size_t last_file = LastFileSymbol(*symbols);
  uint32_t source = 0;
  for (size_t i = 0; i < count; ++i) {
    const Elf64_Sym stored = SymbolAt(*symbols, i);
    // What the linker made local follows the last file, whichever it came from.
    if (ELF64_ST_TYPE(stored.st_info) == STT_FILE)
      source = i < last_file && !IsPlaceholder(names->StringAt(stored.st_name))
                   ? stored.st_name
                   : 0;
    if (!elf::MayNameCode(stored)) continue;
    const std::optional<uint64_t> start = elf::AddressOf(file.image(), stored);
    const AddressRange section = CodeSectionOf(file, stored);
    if (!start || (stored.st_shndx != SHN_XINDEX && !section.Contains(*start)))
      continue;
    const Symbol symbol = {static_cast<uint32_t>(names_.size()), stored.st_name,
                           source, stored.st_info};
    if (stored.st_size != 0) {
      sized_.Add(AddressRange::Sized(*start, stored.st_size), symbol);
    } else if (!IsMark(names->StringAt(stored.st_name))) {
      labels.push_back({{*start, section.end}, symbol});
    } else {
      continue;
    }
    starts.push_back(*start);
    has_local_functions |= stored.st_info == ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
  }

  if (!labels.empty()) std::ranges::sort(starts);
  // Where functions have been stripped, the next symbol is not the next
  // function.
  const bool is_whole = file.Find(".debug_info") != nullptr ||
                        (has_local_functions && file.Find(".text") != nullptr);
  for (auto& [range, symbol] : labels) {
    const auto next = std::ranges::upper_bound(starts, range.start);
    if (next != starts.end()) range.end = std::min(range.end, *next);
    if (!is_whole) range.end = range.start + 1;
    labels_.Add(range, symbol);
  }
  names_.push_back(*std::move(names));
  return {};
}

void SymbolIndex::AddPltStubs(const ElfFile& file, const Loading& loading) {
  const std::vector<PltStub> stubs = FindPltStubs(file, loading);
  for (const PltStub& stub : stubs) stubs_.Add(stub.code, stub.target);
  if (!stubs.empty()) stub_names_ = file.LoadIfSound(".dynstr", loading);
}

void SymbolIndex::Sort(Budget& budget) {
  stubs_.Sort();
  sized_.Sort();
  labels_.Sort();
  charge_ =
      Charge(budget, sized_.memory() + labels_.memory() + stubs_.memory());
}

std::vector<AddressRange> SymbolIndex::Extents() const {
  std::vector<AddressRange> all;
  for (const auto& entry : sized_.entries()) all.push_back(entry.range);
  for (const auto& entry : labels_.entries()) {
    if (sized_.Find(entry.range.start) == nullptr) all.push_back(entry.range);
  }
  std::ranges::stable_sort(all, {}, &AddressRange::start);
  std::vector<AddressRange> extents;
  for (const AddressRange range : all) {
    if (!extents.empty() && extents.back().start == range.start) {
      extents.back().end = std::max(extents.back().end, range.end);
      continue;
    }
    if (!extents.empty())
      extents.back().end = std::min(extents.back().end, range.start);
    extents.push_back(range);
  }
  return extents;
}

void SymbolIndex::ForEach(
    const std::function<void(uint64_t, std::string_view, int)>& visit) const {
  for (const RangeMap<Symbol>* map : {&sized_, &labels_}) {
    for (const auto& [range, symbol, reach] : map->entries())
      visit(range.start,
            elf::WithoutVersion(names_[symbol.table].StringAt(symbol.name)),
            ELF64_ST_TYPE(symbol.info));
  }
}

std::vector<uint64_t> SymbolIndex::AddressesWhere(
    const std::function<bool(std::string_view)>& is_wanted) const {
  std::vector<uint64_t> addresses;
  ForEach([&](uint64_t address, std::string_view name, int /*type*/) {
    if (is_wanted(name)) addresses.push_back(address);
  });
  std::ranges::sort(addresses);
  return addresses;
}

std::string_view SymbolIndex::NameOf(const PltTarget& target) const {
  if (target.name != 0) return stub_names_.StringAt(target.name);
  std::string_view best;
  size_t best_rank = SIZE_MAX;
  for (const auto* alias : sized_.Innermost(target.resolver)) {
    const std::string_view name = elf::WithoutVersion(
        names_[alias->value.table].StringAt(alias->value.name));
    // Inner names start with an underscore, and obsolete ones, such as bcmp,
    // are weak.
    const size_t rank = size_t{name.starts_with('_')} << 33 |
                        size_t{ELF64_ST_BIND(alias->value.info) != STB_GLOBAL}
                            << 32 |
                        name.size();
    if (ELF64_ST_TYPE(alias->value.info) == STT_GNU_IFUNC && rank < best_rank) {
      best = name;
      best_rank = rank;
    }
  }
  return best;
}

SymbolIndex::Found SymbolIndex::Find(uint64_t address,
                                     std::string_view described) const {
  if (const PltTarget* const stub = stubs_.Find(address))
    return {NameOf(*stub), "", true};
  auto aliases = sized_.Innermost(address);
  if (aliases.empty()) aliases = labels_.Innermost(address);
  // Libraries describe a function by its inner alias, such as __GI_abort.
  const bool is_public =
      !described.starts_with('_') || described.starts_with("_Z");
  Found best;
  uint64_t best_rank = UINT64_MAX;
  for (const auto* alias : aliases) {
    const Bytes& names = names_[alias->value.table];
    const std::string_view name = names.StringAt(alias->value.name);
    Elf64_Sym symbol = {};
    symbol.st_info = alias->value.info;
    const uint64_t rank =
        is_public && name == described ? 0 : elf::RankOfAlias(symbol, name);
    if (rank < best_rank && !name.empty()) {
      best = {elf::WithoutVersion(name), names.StringAt(alias->value.file)};
      best_rank = rank;
    }
  }
  return best;
}

}  // namespace unspool::symbolize
