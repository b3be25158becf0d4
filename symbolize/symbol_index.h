// The function symbols of a module, from all the tables that it has.
#ifndef UNSPOOL_SYMBOLIZE_SYMBOL_INDEX_H_
#define UNSPOOL_SYMBOLIZE_SYMBOL_INDEX_H_

#include <elf.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "symbolize/elf_file.h"
#include "symbolize/range_map.h"

namespace unspool::symbolize {

class SymbolIndex {
 public:
  // Takes .symtab, or else .dynsym and the MiniDebugInfo.
  absl::Status Add(const ElfFile& file, const Loading& loading);

  // Call it after the last Add.
  void Sort(Budget& budget);

  struct Found {
    // Empty if no symbol covers the address.
    std::string_view name;
    // What was compiled to give a local symbol.
    std::string_view file;
  };

  // Where the linker has merged equal functions, `described` says which of them
  // the debug info speaks of.
  Found Find(uint64_t address, std::string_view described) const;

  // Sorted and disjoint: each symbol ends at the latest where the next starts.
  std::vector<AddressRange> Extents() const;
  // Sorted. Any alias counts.
  std::vector<uint64_t> AddressesOf(std::string_view name) const;

 private:
  struct Symbol {
    uint32_t table;
    uint32_t name;
    uint32_t file;
    uint8_t info;
  };

  absl::Status AddTable(const ElfFile& file, const ElfFile::Section& table,
                        const Loading& loading);

  std::vector<Bytes> names_;
  RangeMap<Symbol> sized_;
  // Each reaches to the next symbol, and yields to any that has a size.
  RangeMap<Symbol> labels_;
  Charge charge_;
};

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_SYMBOL_INDEX_H_
