#include "elf/image.h"

#include <cstddef>
#include <cstring>

#include "base/memory/byte_cursor.h"

namespace unspool::elf {

std::optional<Image> Image::Open(ByteSource& bytes, uint64_t base) {
  Image image(bytes, base);
  const Elf64_Ehdr& header = image.header_;
  if (!bytes.Read(base, &image.header_) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return std::nullopt;
  }
  return image;
}

std::optional<Elf64_Phdr> Image::Segment(uint64_t index) const {
  Elf64_Phdr segment;
  if (index >= header_.e_phnum || header_.e_phentsize != sizeof segment ||
      header_.e_phoff == 0 ||
      !bytes_->Read(base_ + header_.e_phoff + index * sizeof segment,
                    &segment)) {
    return std::nullopt;
  }
  return segment;
}

std::optional<Elf64_Phdr> Image::FindSegment(uint32_t type) const {
  for (uint64_t i = 0; const auto segment = Segment(i); ++i) {
    if (segment->p_type == type) return segment;
  }
  return std::nullopt;
}

std::optional<Elf64_Phdr> Image::SegmentOfHeader() const {
  for (uint64_t i = 0; const auto segment = Segment(i); ++i) {
    if (segment->p_type == PT_LOAD && segment->p_offset == 0) return segment;
  }
  return std::nullopt;
}

std::optional<Elf64_Phdr> Image::LoadedSegmentAt(
    uint64_t virtual_address) const {
  for (uint64_t i = 0; const auto segment = Segment(i); ++i) {
    if (segment->p_type == PT_LOAD && (segment->p_flags & PF_R) != 0 &&
        AddressRange::Sized(segment->p_vaddr, segment->p_filesz)
            .Contains(virtual_address)) {
      return segment;
    }
  }
  return std::nullopt;
}

// A count that does not fit the header is kept in the first section.
uint64_t Image::SectionCount() const {
  if (header_.e_shentsize != sizeof(Elf64_Shdr)) return 0;
  if (header_.e_shnum != 0) return header_.e_shnum;
  uint64_t count = 0;
  return header_.e_shoff != 0 &&
                 bytes_->Read(
                     base_ + header_.e_shoff + offsetof(Elf64_Shdr, sh_size),
                     &count) &&
                 count <= kMaxSections
             ? count
             : 0;
}

AddressRange Image::SectionHeaders() const {
  if (header_.e_shoff == 0) return {};
  return bytes_->range().Intersection(AddressRange::Sized(
      base_ + header_.e_shoff, SectionCount() * sizeof(Elf64_Shdr)));
}

std::optional<Elf64_Shdr> Image::Section(uint64_t index) const {
  Elf64_Shdr section;
  if (index >= SectionCount() || header_.e_shoff == 0 ||
      !bytes_->Read(base_ + header_.e_shoff + index * sizeof section,
                    &section)) {
    return std::nullopt;
  }
  return section;
}

AddressRange Image::SectionNames() const {
  uint64_t names_index = header_.e_shstrndx;
  if (names_index == SHN_XINDEX) {
    names_index = Section(0).value_or(Elf64_Shdr{}).sh_link;
  }
  return ContentsOf(Section(names_index).value_or(Elf64_Shdr{}));
}

std::optional<uint64_t> Image::FindSectionIndex(std::string_view name) const {
  const AddressRange names = SectionNames();
  for (uint64_t i = 1; const auto section = Section(i); ++i) {
    if ((section->sh_flags & SHF_COMPRESSED) == 0 &&
        !ContentsOf(*section).empty() &&
        StringEquals(*bytes_, names, section->sh_name, name)) {
      return i;
    }
  }
  return std::nullopt;
}

std::optional<Elf64_Shdr> Image::FindSection(std::string_view name) const {
  const std::optional<uint64_t> index = FindSectionIndex(name);
  return index ? Section(*index) : std::nullopt;
}

std::optional<Elf64_Shdr> Image::FindSectionOfType(uint32_t type) const {
  for (uint64_t i = 1; const auto section = Section(i); ++i) {
    if (section->sh_type == type) return section;
  }
  return std::nullopt;
}

AddressRange Image::ContentsOf(const Elf64_Shdr& section) const {
  const uint64_t start = base_ + section.sh_offset;
  if (section.sh_type == SHT_NOBITS || section.sh_type == SHT_NULL ||
      !bytes_->range().Contains(start, section.sh_size)) {
    return {};
  }
  return AddressRange::Sized(start, section.sh_size);
}

bool StringEquals(ByteSource& bytes, AddressRange table, uint64_t offset,
                  std::string_view text) {
  ByteCursor cursor(bytes, table);
  cursor.Skip(offset);
  for (const char expected : text) {
    if (cursor.Read<char>() != expected) return false;
  }
  return cursor.Read<char>() == '\0' && cursor.ok();
}

AddressRange Image::LoadedPart(uint64_t bias, uint64_t address,
                               uint64_t size) const {
  const auto segment = LoadedSegmentAt(address);
  if (!segment) return {};
  return AddressRange::Sized(bias + segment->p_vaddr, segment->p_filesz)
      .Intersection(AddressRange::Sized(bias + address, size));
}

}  // namespace unspool::elf
