// What an ELF object says about the generated code in it. Signal-safe.
#ifndef UNSPOOL_JITREG_OBJECT_OBJECT_H_
#define UNSPOOL_JITREG_OBJECT_OBJECT_H_

#include <cstdint>
#include <optional>

#include "base/address_range.h"
#include "base/memory/byte_source.h"
#include "cfi/frame_section.h"
#include "elf/image.h"
#include "elf/relocated_section.h"
#include "elf/symbols.h"

namespace unspool::jitreg {

// In order of preference.
inline constexpr cfi::FrameFormat kFrameFormats[] = {
    cfi::FrameFormat::kEhFrame, cfi::FrameFormat::kDebugFrame};

// Empty unless `bytes` start as an object or a linked image for this CPU.
std::optional<elf::Image> OpenObject(ByteSource& bytes);

// Calls visit(code, contents) for each executable segment or, if there is none,
// for each code section that has been given an address. `contents` is where the
// object has the bytes of that code, and may be empty.
template <typename Visitor>
void ForEachCodeRange(const elf::Image& object, Visitor visit) {
  const bool is_linked = object.header().e_type != ET_REL;
  bool has_segment = false;
  for (uint64_t i = 0; const auto segment = object.Segment(i); ++i) {
    const auto code = AddressRange::Sized(segment->p_vaddr, segment->p_memsz);
    if (is_linked && segment->p_type == PT_LOAD &&
        (segment->p_flags & PF_X) != 0 && !code.empty()) {
      has_segment = true;
      const AddressRange all = object.bytes().range();
      visit(code, all.Intersection(AddressRange::Sized(
                      all.start + segment->p_offset, segment->p_filesz)));
    }
  }
  if (has_segment) return;
  for (uint64_t i = 1; const auto section = object.Section(i); ++i) {
    const auto code = AddressRange::Sized(section->sh_addr, section->sh_size);
    if ((section->sh_flags & SHF_EXECINSTR) != 0 && code.start != 0 &&
        !code.empty()) {
      visit(code, object.ContentsOf(*section));
    }
  }
}

// .symtab, or else .dynsym, or else a table of size 0. Empty if malformed.
std::optional<elf::SymbolTable> FindSymbols(const elf::Image& object);

// Empty if the symbol is not a function with a size and an address.
AddressRange CodeOf(const elf::Image& object, const Elf64_Sym& symbol);

// The CFI that describes `code`. It has no contents if the object has none in
// that format, and is empty if malformed.
std::optional<elf::SectionParts> FindCfi(const elf::Image& object,
                                         cfi::FrameFormat format,
                                         AddressRange code);

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_OBJECT_OBJECT_H_
