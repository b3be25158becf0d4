// Reads a section of a relocatable object as if it had been linked.
// Signal-safe.
#ifndef UNSPOOL_ELF_RELOCATED_SECTION_H_
#define UNSPOOL_ELF_RELOCATED_SECTION_H_

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/address_range.h"
#include "base/memory/memory_reader.h"
#include "elf/image.h"
#include "elf/symbols.h"

namespace unspool::elf {

// Where a section and what relocates it lie in the bytes of an image.
struct SectionParts {
  AddressRange contents;
  AddressRange relocations = {};
  SymbolTable symbols = {};
  AddressRange section_headers = {};
  // Where the section is taken to be loaded.
  uint64_t address = 0;

  // Empty if any of the parts is malformed.
  static std::optional<SectionParts> Of(const Image& image, uint64_t index);
};

// Each field is overwritten and not added to, so relocating twice does no harm.
// One whose symbol has no address, or whose value does not fit, becomes 0,
// which is how linkers mark what they discarded.
class RelocatedSection {
 public:
  // `bytes` are those of the image. `parts` must outlive this.
  RelocatedSection(MemoryReader bytes, const SectionParts& parts)
      : bytes_(bytes), parts_(parts) {}

  AddressRange range() const {
    return AddressRange::Sized(parts_.address, parts_.contents.size());
  }

  // Fails on a malformed relocation. A read of the whole section takes
  // relocations in any order. A smaller one searches them, and so may miss some
  // unless they are in order of offset, as assemblers write them.
  bool Read(uint64_t address, void* out, size_t size) const;

 private:
  uint64_t relocation_count() const {
    return parts_.relocations.size() / sizeof(Elf64_Rela);
  }
  bool ReadRelocation(uint64_t index, Elf64_Rela* relocation) const;
  std::optional<uint64_t> FirstThatMayReach(uint64_t offset) const;
  bool Apply(const Elf64_Rela& relocation, uint64_t offset,
             std::span<uint8_t> out) const;

  MemoryReader bytes_;
  const SectionParts& parts_;
  // Reads tend to follow each other, and relocations to share a symbol.
  mutable uint64_t next_offset_ = 0;
  mutable uint64_t next_relocation_ = 0;
  mutable uint64_t last_symbol_ = STN_UNDEF;
  mutable std::optional<uint64_t> last_symbol_address_ = 0;
};

}  // namespace unspool::elf

#endif  // UNSPOOL_ELF_RELOCATED_SECTION_H_
