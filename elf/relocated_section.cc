#include "elf/relocated_section.h"

#include "elf/cpu.h"

namespace unspool::elf {
namespace {

constexpr uint64_t kMaxFieldSize = 8;

bool MayReach(const Elf64_Rela& relocation, uint64_t offset) {
  return relocation.r_offset + kMaxFieldSize > offset;
}

bool Fits(uint64_t value, RelocationType type) {
  if (type.size == 8) return true;
  return (type.is_signed ? value + (uint64_t{1} << 31) : value) <= UINT32_MAX;
}

}  // namespace

std::optional<SectionParts> SectionParts::Of(const Image& image,
                                             uint64_t index) {
  const std::optional<Elf64_Shdr> section = image.Section(index);
  if (!section) return std::nullopt;
  SectionParts parts = {.contents = image.ContentsOf(*section),
                        .address = section->sh_addr};
  if (image.header().e_type != ET_REL) return parts;

  for (uint64_t i = 1; const auto other = image.Section(i); ++i) {
    if (other->sh_info != index) continue;
    // No 64-bit ABI keeps addends in the section.
    if (other->sh_type == SHT_REL) return std::nullopt;
    if (other->sh_type != SHT_RELA) continue;
    parts.relocations = image.ContentsOf(*other);
    const auto symbols = SymbolTable::Of(
        image, image.Section(other->sh_link).value_or(Elf64_Shdr{}));
    if (!symbols || other->sh_entsize != sizeof(Elf64_Rela) ||
        other->sh_size % sizeof(Elf64_Rela) != 0 ||
        other->sh_size != parts.relocations.size()) {
      return std::nullopt;
    }
    parts.symbols = *symbols;
    parts.section_headers = image.SectionHeaders();
    break;
  }
  return parts;
}

bool RelocatedSection::ReadRelocation(uint64_t index,
                                      Elf64_Rela* relocation) const {
  return bytes_.Read(parts_.relocations.start + index * sizeof(Elf64_Rela),
                     relocation);
}

std::optional<uint64_t> RelocatedSection::FirstThatMayReach(
    uint64_t offset) const {
  if (offset == 0) return 0;
  if (offset == next_offset_) return next_relocation_;
  uint64_t low = 0;
  for (uint64_t high = relocation_count(); low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    Elf64_Rela relocation;
    if (!ReadRelocation(middle, &relocation)) return std::nullopt;
    if (MayReach(relocation, offset)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

bool RelocatedSection::Apply(const Elf64_Rela& relocation, uint64_t offset,
                             std::span<uint8_t> out) const {
  const auto type = cpu::RelocationTypeOf(ELF64_R_TYPE(relocation.r_info));
  const AddressRange offsets = {0, parts_.contents.size()};
  if (!type || !offsets.Contains(relocation.r_offset, type->size)) return false;

  if (const uint64_t index = ELF64_R_SYM(relocation.r_info);
      index != last_symbol_) {
    const auto symbol = parts_.symbols.Symbol(bytes_, index);
    if (!symbol) return false;
    last_symbol_ = index;
    last_symbol_address_ =
        index == STN_UNDEF ? 0
                           : AddressOf(bytes_, parts_.section_headers, *symbol);
  }
  uint64_t value = 0;
  if (last_symbol_address_) {
    value = *last_symbol_address_ + relocation.r_addend;
    if (type->is_pc_relative) value -= parts_.address + relocation.r_offset;
    if (!Fits(value, *type)) value = 0;
  }
  for (uint64_t i = 0; i < type->size; ++i) {
    const uint64_t position = relocation.r_offset + i - offset;
    if (position < out.size()) out[position] = value >> 8 * i;
  }
  return true;
}

bool RelocatedSection::Read(uint64_t address, void* out, size_t size) const {
  const uint64_t offset = address - parts_.address;
  if (!range().Contains(address, size) ||
      !bytes_.Read(parts_.contents.start + offset, out, size)) {
    return false;
  }
  const std::optional<uint64_t> first = FirstThatMayReach(offset);
  if (!first) return false;

  next_offset_ = offset + size;
  next_relocation_ = *first;
  for (uint64_t i = *first; i < relocation_count(); ++i) {
    Elf64_Rela relocation;
    if (!ReadRelocation(i, &relocation)) return false;
    if (relocation.r_offset >= next_offset_ &&
        relocation.r_offset < parts_.contents.size()) {
      break;
    }
    if (!Apply(relocation, offset, {static_cast<uint8_t*>(out), size})) {
      return false;
    }
    if (!MayReach(relocation, next_offset_)) next_relocation_ = i + 1;
  }
  return true;
}

}  // namespace unspool::elf
