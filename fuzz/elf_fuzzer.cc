// An ELF file, through the views of elf/, and as a loaded module.
#include <vector>

#include "base/hash.h"
#include "elf/function_symbol.h"
#include "elf/image.h"
#include "elf/notes.h"
#include "elf/relocated_section.h"
#include "elf/symbols.h"
#include "fuzz/harness.h"
#include "unwind/modules/describe.h"

namespace unspool::fuzz {
namespace {

// Callers ask about a few, and each may cost a pass over the file.
constexpr uint64_t kSectionsAsked = 24;
constexpr uint64_t kSymbolsAsked = 24;

// Sums up all that is read from a file.
class Survey {
 public:
  explicit Survey(ByteSource& bytes) : bytes_(bytes) {
    const auto image = elf::Image::Open(bytes, 0);
    if (!image) return;
    Add(image->SectionHeaders());
    Add(image->FindSectionIndex(".eh_frame").value_or(0));
    Add(image->FindSection(".debug_frame").has_value());
    Add(elf::FindVariable(*image, "__jit_debug_descriptor", 24).has_value());
    for (uint64_t i = 0; i < kSectionsAsked; ++i) {
      if (const auto section = image->Section(i))
        AddSection(*image, i, *section);
    }
  }

  uint64_t digest() const { return digest_; }

 private:
  void Add(uint64_t value) { digest_ = HashWords({digest_, value}); }

  void Add(AddressRange range) {
    FUZZ_CHECK(range.empty() ||
               bytes_.range().Contains(range.start, range.size()));
    Add(range.size());
  }

  void AddSection(const elf::Image& image, uint64_t index,
                  const Elf64_Shdr& section) {
    Add(image.ContentsOf(section));
    if (const auto note = elf::NoteReader(bytes_, image.ContentsOf(section),
                                          section.sh_addralign)
                              .Next())
      Add(note->description);
    if (const auto table = elf::SymbolTable::Of(image, section))
      AddSymbols(image, *table);
    if (const auto parts = elf::SectionParts::Of(image, index))
      AddRelocated(*parts);
  }

  void AddSymbols(const elf::Image& image, const elf::SymbolTable& table) {
    uint64_t count = 0;
    table.ForEach(bytes_, [&](const Elf64_Sym& symbol) {
      Add(elf::AddressOf(image, symbol).value_or(0));
      const AddressRange stored =
          table.NameOf(bytes_, symbol).value_or(AddressRange{});
      Add(stored);
      char name[32];
      const size_t size = std::min(stored.size(), sizeof name);
      if (elf::MayNameCode(symbol) && bytes_.Read(stored.start, name, size))
        Add(elf::RankOfAlias(symbol, {name, size}));
      return ++count < kSymbolsAsked;
    });
  }

  // Whether its fields come in order and do not overlap, as assemblers write
  // them.
  bool IsOrderly(const elf::SectionParts& parts) {
    uint64_t next = 0;
    Elf64_Rela entry;
    for (uint64_t at = parts.relocations.start; at < parts.relocations.end;
         at += sizeof entry) {
      if (!bytes_.Read(at, &entry) || entry.r_offset < next) return false;
      next = entry.r_offset + 4;
    }
    return true;
  }

  void AddRelocated(const elf::SectionParts& parts) {
    constexpr size_t kPieceSize = 13;
    const elf::RelocatedSection section(bytes_.reader(), parts);
    std::vector<uint8_t> whole(section.range().size());
    if (whole.empty() ||
        !section.Read(parts.address, whole.data(), whole.size()))
      return;
    const bool is_orderly = IsOrderly(parts);
    for (size_t offset = 0; offset < std::min<size_t>(whole.size(), 256);
         offset += offset % 2 ? kPieceSize : 3 * kPieceSize) {
      uint8_t piece[kPieceSize] = {};
      const size_t size = std::min(kPieceSize, whole.size() - offset);
      const bool is_read = section.Read(parts.address + offset, piece, size);
      FUZZ_CHECK(!is_orderly ||
                 (is_read && std::memcmp(piece, &whole[offset], size) == 0));
      Add(piece[0]);
    }
  }

  ByteSource& bytes_;
  uint64_t digest_ = 0;
};

// The file as the loader would map it.
struct LoadedFile {
  static constexpr uint64_t kBias = 0x7000'0000'0000;

  bool Read(uint64_t address, void* out, size_t size) const {
    const auto segment = image.LoadedSegmentAt(address - kBias);
    return segment && image.bytes().Read(address - kBias - segment->p_vaddr +
                                             segment->p_offset,
                                         out, size);
  }

  const elf::Image& image;
};

void Load(const elf::Image& file) {
  const auto first = file.SegmentOfHeader();
  // Each read here searches them all.
  if (!first || file.header().e_phnum > 16) return;
  const LoadedFile loaded = {file};
  const uint64_t header = LoadedFile::kBias + first->p_vaddr;
  Module module;
  if (DescribeModule({header}, MemoryReader::From(loaded),
                     MemoryReader::From(loaded), &module))
    FUZZ_CHECK(module.code.empty() ||
               module.mapping.Contains(module.code.start, module.code.size()));

  ByteSource bytes(kAllAddresses, MemoryReader::From(loaded));
  if (const auto image = elf::Image::Open(bytes, header)) {
    for (const char* name : {"Outer", "Plain", "__jit_debug_descriptor"}) {
      const auto symbol =
          elf::FindExportedSymbol(*image, LoadedFile::kBias, name);
      FUZZ_CHECK(!symbol || symbol->st_shndx != SHN_UNDEF);
      const uint64_t address =
          LoadedFile::kBias + (symbol ? symbol->st_value : 0);
      if (symbol) elf::ExportedSymbolAt(*image, LoadedFile::kBias, address);
    }
  }
}

}  // namespace

void Fuzz(Input input) {
  const StepLimit limit(5'000'000 + 4000 * input.size());
  const Memory memory = {input};
  ByteSource in_place(input, 0);
  ByteSource copied(memory.range(), MemoryReader::From(memory));
  FUZZ_CHECK(Survey(in_place).digest() == Survey(copied).digest());
  if (const auto image = elf::Image::Open(in_place, 0)) Load(*image);
}

}  // namespace unspool::fuzz
