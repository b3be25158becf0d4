// A bounds-checked view of a 64-bit little-endian ELF image. Signal-safe.
#ifndef UNSPOOL_ELF_IMAGE_H_
#define UNSPOOL_ELF_IMAGE_H_

#include <elf.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/address_range.h"
#include "base/memory/byte_source.h"

namespace unspool::elf {

class Image {
 public:
  // `base` is the address of the ELF header in `bytes`. In a loaded module only
  // the segments can be read, since section headers are not mapped.
  static std::optional<Image> Open(ByteSource& bytes, uint64_t base);

  ByteSource& bytes() const { return *bytes_; }
  const Elf64_Ehdr& header() const { return header_; }

  std::optional<Elf64_Phdr> Segment(uint64_t index) const;
  std::optional<Elf64_Phdr> FindSegment(uint32_t type) const;
  // The PT_LOAD segment that starts with the ELF header. It need not be the
  // lowest.
  std::optional<Elf64_Phdr> SegmentOfHeader() const;
  // The readable PT_LOAD segment whose file contents hold `virtual_address`.
  std::optional<Elf64_Phdr> LoadedSegmentAt(uint64_t virtual_address) const;
  // The part of a range of virtual addresses that such a segment holds, moved
  // by `bias`.
  AddressRange LoadedPart(uint64_t bias, uint64_t address, uint64_t size) const;

  uint64_t SectionCount() const;
  std::optional<Elf64_Shdr> Section(uint64_t index) const;
  // These two only find a section that has contents and is not compressed.
  std::optional<Elf64_Shdr> FindSection(std::string_view name) const;
  std::optional<uint64_t> FindSectionIndex(std::string_view name) const;
  std::optional<Elf64_Shdr> FindSectionOfType(uint32_t type) const;
  // Where the headers and the names of the sections lie in the bytes.
  AddressRange SectionHeaders() const;
  AddressRange SectionNames() const;

  // Where a section's contents lie in the bytes. Empty if it has none.
  AddressRange ContentsOf(const Elf64_Shdr& section) const;

 private:
  // Far above any real file, and low enough to scan in a signal handler.
  static constexpr uint64_t kMaxSections = 1 << 20;

  Image(ByteSource& bytes, uint64_t base) : bytes_(&bytes), base_(base) {}

  ByteSource* bytes_;
  uint64_t base_;
  Elf64_Ehdr header_;
};

// Whether the NUL-terminated string at `offset` in `table` is `text`.
bool StringEquals(ByteSource& bytes, AddressRange table, uint64_t offset,
                  std::string_view text);

}  // namespace unspool::elf

#endif  // UNSPOOL_ELF_IMAGE_H_
