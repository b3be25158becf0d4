#include "elf/symbols.h"

#include "base/memory/byte_cursor.h"

namespace unspool::elf {
namespace {

struct DynamicTables {
  uint64_t hashes = 0;
  uint64_t old_hashes = 0;
  uint64_t symbols = 0;
  uint64_t names = 0;
};

DynamicTables ReadDynamicSection(const Image& image, uint64_t bias) {
  constexpr uint64_t kMaxSize = 1 << 20;
  const auto segment = image.FindSegment(PT_DYNAMIC).value_or(Elf64_Phdr{});
  ByteCursor cursor(image.bytes(),
                    AddressRange::Sized(bias + segment.p_vaddr,
                                        std::min(segment.p_memsz, kMaxSize)));
  DynamicTables tables;
  for (auto entry = cursor.Read<Elf64_Dyn>(); entry.d_tag != DT_NULL;
       entry = cursor.Read<Elf64_Dyn>()) {
    // The loader relocates these entries, unless the section is read-only.
    const uint64_t value = entry.d_un.d_ptr;
    const uint64_t address = value < bias ? value + bias : value;
    if (entry.d_tag == DT_GNU_HASH) tables.hashes = address;
    if (entry.d_tag == DT_HASH) tables.old_hashes = address;
    if (entry.d_tag == DT_SYMTAB) tables.symbols = address;
    if (entry.d_tag == DT_STRTAB) tables.names = address;
  }
  return tables;
}

uint32_t GnuHash(std::string_view name) {
  uint32_t hash = 5381;
  for (const char next : name) hash = hash * 33 + static_cast<uint8_t>(next);
  return hash;
}

struct GnuHashTable {
  static constexpr uint32_t kMaxChainLength = 4096;

  static std::optional<GnuHashTable> At(ByteSource& bytes, uint64_t address) {
    struct {
      uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    } header;
    if (address == 0 || !bytes.Read(address, &header) ||
        header.bucket_count == 0)
      return std::nullopt;
    const uint64_t buckets =
        address + sizeof header + uint64_t{8} * header.filter_words;
    return GnuHashTable{header.bucket_count, header.first_symbol, buckets};
  }

  // The symbol's hash, whose lowest bit marks the end of its chain.
  bool ReadLink(ByteSource& bytes, uint64_t symbol, uint32_t* link) const {
    return bytes.Read(buckets + 4 * (bucket_count + symbol - first_symbol),
                      link);
  }

  uint64_t bucket_count;
  uint64_t first_symbol;
  uint64_t buckets;
};

// Only the hash tables tell: the last symbol ends the last chain.
uint64_t CountDynamicSymbols(ByteSource& bytes, const DynamicTables& tables) {
  constexpr uint64_t kMaxCount = 1 << 22;
  uint32_t last = 0;
  const auto hashes = GnuHashTable::At(bytes, tables.hashes);
  if (!hashes)
    return tables.old_hashes != 0 && bytes.Read(tables.old_hashes + 4, &last) &&
                   last <= kMaxCount
               ? last
               : 0;
  for (uint64_t i = std::min(hashes->bucket_count, kMaxCount);
       i > 0 && last == 0; --i) {
    if (!bytes.Read(hashes->buckets + 4 * (i - 1), &last)) return 0;
  }
  for (uint64_t i = last;
       last != 0 && i < kMaxCount && i - last < GnuHashTable::kMaxChainLength;
       ++i) {
    if (uint32_t link = 0;
        !hashes->ReadLink(bytes, i, &link) || (link & 1) != 0)
      return i + 1;
  }
  return 0;
}

}  // namespace

std::optional<SymbolTable> SymbolTable::Of(const Image& image,
                                           const Elf64_Shdr& section) {
  const std::optional<Elf64_Shdr> strings = image.Section(section.sh_link);
  if ((section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) ||
      section.sh_entsize != sizeof(Elf64_Sym) || !strings ||
      strings->sh_type != SHT_STRTAB) {
    return std::nullopt;
  }
  const SymbolTable table = {image.ContentsOf(section),
                             image.ContentsOf(*strings)};
  if (table.size() * sizeof(Elf64_Sym) != section.sh_size) return std::nullopt;
  return table;
}

std::optional<Elf64_Sym> SymbolTable::Symbol(MemoryReader bytes,
                                             uint64_t index) const {
  Elf64_Sym symbol;
  if (index >= size() ||
      !bytes.Read(symbols.start + index * sizeof symbol, &symbol)) {
    return std::nullopt;
  }
  return symbol;
}

std::optional<AddressRange> SymbolTable::NameOf(ByteSource& bytes,
                                                const Elf64_Sym& symbol) const {
  ByteCursor cursor(bytes, names);
  cursor.Skip(symbol.st_name);
  const uint64_t start = cursor.position();
  while (cursor.Read<char>() != '\0') {
  }
  if (!cursor.ok()) return std::nullopt;
  return AddressRange{start, cursor.position() - 1};
}

std::optional<uint64_t> AddressOf(const Image& image, const Elf64_Sym& symbol) {
  if (image.header().e_type == ET_REL) {
    return AddressOf(image.bytes().reader(), image.SectionHeaders(), symbol);
  }
  if (symbol.st_shndx == SHN_UNDEF) return std::nullopt;
  return symbol.st_value;
}

std::optional<uint64_t> AddressOf(MemoryReader bytes,
                                  AddressRange section_headers,
                                  const Elf64_Sym& symbol) {
  if (symbol.st_shndx == SHN_ABS) return symbol.st_value;
  Elf64_Shdr section = {};
  const uint64_t header =
      section_headers.start + symbol.st_shndx * sizeof section;
  if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE ||
      !section_headers.Contains(header, sizeof section) ||
      !bytes.Read(header, &section)) {
    return std::nullopt;
  }
  // Debug sections refer to each other by offset, even if a JIT loaded them.
  if ((section.sh_flags & SHF_ALLOC) == 0) return symbol.st_value;
  if (section.sh_addr == 0) return std::nullopt;
  // A JIT that relocates its object may make the values absolute as well.
  const bool is_absolute = symbol.st_value > section.sh_size &&
                           symbol.st_value - section.sh_addr <= section.sh_size;
  return is_absolute ? symbol.st_value : section.sh_addr + symbol.st_value;
}

bool SymbolTable::HasName(ByteSource& bytes, const Elf64_Sym& symbol,
                          std::string_view name) const {
  return StringEquals(bytes, names, symbol.st_name, name);
}

std::optional<Elf64_Sym> FindVariable(const Image& image, std::string_view name,
                                      uint64_t size) {
  const auto section = image.FindSectionOfType(SHT_SYMTAB);
  const auto table = section ? SymbolTable::Of(image, *section) : std::nullopt;
  if (!table) return std::nullopt;
  std::optional<Elf64_Sym> found;
  table->ForEach(image.bytes(), [&](const Elf64_Sym& symbol) {
    // Names are the costly part to read, so they come last.
    if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT &&
        symbol.st_shndx != SHN_UNDEF && symbol.st_size == size &&
        table->HasName(image.bytes(), symbol, name)) {
      found = symbol;
    }
    return !found;
  });
  return found;
}

std::optional<Elf64_Sym> FindExportedSymbol(const Image& image, uint64_t bias,
                                            std::string_view name) {
  ByteSource& bytes = image.bytes();
  const DynamicTables tables = ReadDynamicSection(image, bias);
  const auto hashes = GnuHashTable::At(bytes, tables.hashes);
  if (!hashes) return std::nullopt;
  const uint32_t hash = GnuHash(name);
  const SymbolTable table = {{tables.symbols, UINT64_MAX},
                             {tables.names, UINT64_MAX}};
  uint32_t first = 0;
  if (!bytes.Read(hashes->buckets + 4 * (hash % hashes->bucket_count),
                  &first) ||
      first == 0 || first < hashes->first_symbol) {
    return std::nullopt;
  }
  for (uint64_t i = first; i - first < GnuHashTable::kMaxChainLength; ++i) {
    uint32_t link = 0;
    if (!hashes->ReadLink(bytes, i, &link)) break;
    if ((link | 1) == (hash | 1)) {
      const std::optional<Elf64_Sym> symbol = table.Symbol(bytes.reader(), i);
      if (symbol && symbol->st_shndx != SHN_UNDEF &&
          StringEquals(bytes, table.names, symbol->st_name, name)) {
        return symbol;
      }
    }
    if ((link & 1) != 0) break;
  }
  return std::nullopt;
}

std::optional<ExportedSymbol> ExportedSymbolAt(const Image& image,
                                               uint64_t bias,
                                               uint64_t address) {
  const DynamicTables tables = ReadDynamicSection(image, bias);
  const SymbolTable table = {
      AddressRange::Sized(
          tables.symbols,
          CountDynamicSymbols(image.bytes(), tables) * sizeof(Elf64_Sym)),
      {}};
  std::optional<ExportedSymbol> found;
  table.ForEach(image.bytes(), [&](const Elf64_Sym& symbol) {
    const uint64_t start = bias + symbol.st_value;
    if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS &&
        ELF64_ST_TYPE(symbol.st_info) != STT_TLS && symbol.st_name != 0 &&
        address - start < std::max<uint64_t>(symbol.st_size, 1) &&
        (!found || start > found->address))
      found = {start, tables.names + symbol.st_name};
    return true;
  });
  return found;
}

}  // namespace unspool::elf
