// The function symbols of a module, from all the tables that it has.
#ifndef UNSPOOL_SYMBOLIZE_SYMBOL_INDEX_H_
#define UNSPOOL_SYMBOLIZE_SYMBOL_INDEX_H_

#include <elf.h>

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "symbolize/elf_file.h"
#include "symbolize/plt.h"
#include "symbolize/range_map.h"
#include "symbolize/status.h"

namespace unspool::symbolize {

class SymbolIndex {
 public:
  // Takes .symtab, or else .dynsym and the MiniDebugInfo.
  Status Add(const ElfFile& file, const Loading& loading);

  // Call it once.
  void AddPltStubs(const ElfFile& file, const Loading& loading);

  // Call it after the last Add.
  void Sort(Budget& budget);

  struct Found {
    // Empty if no symbol covers the address.
    std::string_view name;
    // What was compiled to give a local symbol.
    std::string_view file;
    // The address is in a stub of the PLT that leads to the symbol.
    bool is_stub = false;
  };

  // Where the linker has merged equal functions, `described` says which of them
  // the debug info speaks of.
  Found Find(uint64_t address, std::string_view described) const;

  // Sorted and disjoint: each symbol ends at the latest where the next starts.
  std::vector<AddressRange> Extents() const;
  // Sorted. Any alias counts.
  std::vector<uint64_t> AddressesOf(std::string_view name) const {
    return AddressesWhere(
        [&](std::string_view symbol) { return symbol == name; });
  }
  std::vector<uint64_t> AddressesWhere(
      const std::function<bool(std::string_view)>& is_wanted) const;
  // Calls visit(address, name, STT_* type) for every alias.
  void ForEach(
      const std::function<void(uint64_t, std::string_view, int)>& visit) const;

 private:
  struct Symbol {
    uint32_t table;
    uint32_t name;
    uint32_t file;
    uint8_t info;
  };

  Status AddTable(const ElfFile& file, const ElfFile::Section& table,
                  const Loading& loading);

  std::string_view NameOf(const PltTarget& target) const;

  std::vector<Bytes> names_;
  RangeMap<Symbol> sized_;
  // Each reaches to the next symbol, and yields to any that has a size.
  RangeMap<Symbol> labels_;
  RangeMap<PltTarget> stubs_;
  Bytes stub_names_;
  Charge charge_;
};

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_SYMBOL_INDEX_H_
