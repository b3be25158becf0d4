// The symbols of an ELF image. Signal-safe.
#ifndef UNSPOOL_ELF_SYMBOLS_H_
#define UNSPOOL_ELF_SYMBOLS_H_

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <string_view>

#include "base/address_range.h"
#include "base/memory/byte_source.h"
#include "base/memory/memory_reader.h"
#include "elf/image.h"

namespace unspool::elf {

// Where a symbol table and its strings lie in the bytes of an image.
struct SymbolTable {
  AddressRange symbols;
  AddressRange names;

  // Empty unless `section` is a well-formed symbol table.
  static std::optional<SymbolTable> Of(const Image& image,
                                       const Elf64_Shdr& section);

  uint64_t size() const { return symbols.size() / sizeof(Elf64_Sym); }
  std::optional<Elf64_Sym> Symbol(MemoryReader bytes, uint64_t index) const;

  // Calls visit(Elf64_Sym) until it returns false. Returns false if a read
  // fails.
  template <typename Visitor>
  bool ForEach(ByteSource& bytes, Visitor visit) const {
    // Each read may be a system call, and a program has 100,000 symbols.
    Elf64_Sym batch[20];
    for (uint64_t first = 0; first < size(); first += std::size(batch)) {
      const std::span read(batch, std::min(size() - first, std::size(batch)));
      if (!bytes.Read(symbols.start + first * sizeof(Elf64_Sym), batch,
                      read.size_bytes())) {
        return false;
      }
      if (!std::ranges::all_of(read, visit)) break;
    }
    return true;
  }

  bool HasName(ByteSource& bytes, const Elf64_Sym& symbol,
               std::string_view name) const;

  // Where the name lies, less its NUL. Empty if it runs out of the strings.
  std::optional<AddressRange> NameOf(ByteSource& bytes,
                                     const Elf64_Sym& symbol) const;
};

// The symbol's value, with its section's sh_addr added in a relocatable object.
// Empty if it is undefined, or its section has been given no address.
std::optional<uint64_t> AddressOf(const Image& image, const Elf64_Sym& symbol);

// The same in a relocatable object, with `section_headers` read through
// `bytes`.
std::optional<uint64_t> AddressOf(MemoryReader bytes,
                                  AddressRange section_headers,
                                  const Elf64_Sym& symbol);

// Searches .symtab for a variable of `size` bytes, local or not.
std::optional<Elf64_Sym> FindVariable(const Image& image, std::string_view name,
                                      uint64_t size);

// Searches a loaded module's DT_GNU_HASH table for a symbol that it defines.
// `image` must read memory by its real addresses.
std::optional<Elf64_Sym> FindExportedSymbol(const Image& image, uint64_t bias,
                                            std::string_view name);

struct ExportedSymbol {
  uint64_t address;
  // Where its name starts.
  uint64_t name;
};

// The exported symbol that holds `address`, as dladdr chooses it.
std::optional<ExportedSymbol> ExportedSymbolAt(const Image& image,
                                               uint64_t bias, uint64_t address);

}  // namespace unspool::elf

#endif  // UNSPOOL_ELF_SYMBOLS_H_
