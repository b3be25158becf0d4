#include "symbolize/object_placement.h"

#include <cstring>

#include "elf/cpu.h"
#include "elf/relocated_section.h"

namespace unspool::symbolize {
namespace {

// Calls edit(T&) for each T in a range of `contents`.
template <typename T, typename Editor>
void EditEach(std::string& contents, AddressRange range, Editor edit) {
  for (uint64_t offset = range.start; range.Contains(offset, sizeof(T));
       offset += sizeof(T)) {
    T value;
    std::memcpy(&value, &contents[offset], sizeof value);
    edit(value);
    std::memcpy(&contents[offset], &value, sizeof value);
  }
}

bool Relocate(const elf::Image& image, const Elf64_Shdr& relocations,
              const elf::SymbolTable& symbols, std::string& contents) {
  const auto target = image.Section(relocations.sh_info);
  if (!target) return false;
  const elf::SectionParts parts = {image.ContentsOf(*target),
                                   image.ContentsOf(relocations), symbols,
                                   image.SectionHeaders(), target->sh_addr};
  if (parts.contents.empty() || (target->sh_flags & SHF_COMPRESSED) != 0)
    return true;
  // The others are of data that code refers to.
  EditEach<Elf64_Rela>(contents, parts.relocations, [](Elf64_Rela& entry) {
    if (!cpu::RelocationTypeOf(ELF64_R_TYPE(entry.r_info))) entry.r_info = 0;
  });
  std::string relocated(parts.contents.size(), '\0');
  if (!elf::RelocatedSection(image.bytes().reader(), parts)
           .Read(parts.address, relocated.data(), relocated.size()))
    return false;
  relocated.copy(&contents[parts.contents.start], relocated.size());
  return true;
}

}  // namespace

bool PlaceObject(const ElfFile& object, std::string& contents) {
  const elf::Image& image = object.image();
  EditEach<Elf64_Shdr>(
      contents, image.SectionHeaders(), [](Elf64_Shdr& section) {
        section.sh_addr =
            (section.sh_flags & SHF_ALLOC) != 0 ? section.sh_offset : 0;
      });
  const auto table = image.FindSectionOfType(SHT_SYMTAB);
  const auto symbols =
      (table ? elf::SymbolTable::Of(image, *table) : std::nullopt)
          .value_or(elf::SymbolTable{});
  // Left at 0, a call would lead to the instruction after it.
  EditEach<Elf64_Sym>(contents, symbols.symbols, [&](Elf64_Sym& symbol) {
    if (symbol.st_shndx != SHN_UNDEF) return;
    symbol.st_shndx = SHN_ABS;
    symbol.st_value = AlignUp(contents.size(), 0x10000);
  });

  // Sections that share their bytes could make this quadratic.
  uint64_t bytes_touched = 0;
  for (const auto& [name, index, section] : object.sections()) {
    if (section.sh_type != SHT_RELA) continue;
    bytes_touched +=
        image.ContentsOf(section).size() +
        image.ContentsOf(image.Section(section.sh_info).value_or(Elf64_Shdr{}))
            .size();
    if (bytes_touched > contents.size() ||
        !Relocate(image, section, symbols, contents))
      return false;
  }
  return true;
}

}  // namespace unspool::symbolize
