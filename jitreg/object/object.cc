#include "jitreg/object/object.h"

#include "base/cpu.h"
#include "elf/cpu.h"

namespace unspool::jitreg {

std::optional<elf::Image> OpenObject(ByteSource& bytes) {
  std::optional<elf::Image> image =
      elf::Image::Open(bytes, bytes.range().start);
  if (!image) return image;
  const uint16_t type = image->header().e_type;
  if (image->header().e_machine != cpu::kElfMachine ||
      (type != ET_REL && type != ET_EXEC && type != ET_DYN)) {
    image.reset();
  }
  return image;
}

std::optional<elf::SymbolTable> FindSymbols(const elf::Image& object) {
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    if (const auto section = object.FindSectionOfType(type)) {
      return elf::SymbolTable::Of(object, *section);
    }
  }
  return elf::SymbolTable{};
}

AddressRange CodeOf(const elf::Image& object, const Elf64_Sym& symbol) {
  const int type = ELF64_ST_TYPE(symbol.st_info);
  if (symbol.st_size == 0 ||
      (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)) {
    return {};
  }
  const std::optional<uint64_t> address = elf::AddressOf(object, symbol);
  return address ? AddressRange::Sized(*address, symbol.st_size)
                 : AddressRange{};
}

std::optional<elf::SectionParts> FindCfi(const elf::Image& object,
                                         cfi::FrameFormat format,
                                         AddressRange code) {
  const std::optional<uint64_t> index = object.FindSectionIndex(
      format == cfi::FrameFormat::kEhFrame ? ".eh_frame" : ".debug_frame");
  if (!index) return elf::SectionParts{};
  std::optional<elf::SectionParts> parts =
      elf::SectionParts::Of(object, *index);
  // The section may have no address, or one too far away for 32-bit distances.
  // With relocations any will do, but a distance of 0 would read as discarded.
  if (parts && !parts->relocations.empty()) {
    const uint64_t size = parts->contents.size();
    parts->address = code.start > size ? AlignDown(code.start - size, 8)
                                       : AlignUp(code.end, 8);
  }
  return parts;
}

}  // namespace unspool::jitreg
