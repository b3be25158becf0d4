#include "jitreg/registry/object_description.h"

#include <iterator>
#include <string_view>

#include "jitreg/object/object.h"

namespace unspool::jitreg {
namespace {

// Names may share their bytes, so a small object could list gigabytes of them.
constexpr uint64_t kMaxNameBytesPerObjectByte = 16;

bool HasSoundHeaders(const elf::Image& object) {
  const Elf64_Ehdr& header = object.header();
  if (header.e_phnum != 0 &&
      !(object.Segment(0) && object.Segment(header.e_phnum - 1))) {
    return false;
  }
  if (header.e_shoff == 0) return header.e_type != ET_REL;

  const uint64_t names_size = object.SectionNames().size();
  for (uint64_t i = 1; i < object.SectionCount(); ++i) {
    const std::optional<Elf64_Shdr> section = object.Section(i);
    if (!section || section->sh_name >= names_size ||
        section->sh_addr + section->sh_size < section->sh_addr) {
      return false;
    }
    if (section->sh_type != SHT_NOBITS && section->sh_type != SHT_NULL &&
        object.ContentsOf(*section).size() != section->sh_size) {
      return false;
    }
  }
  return object.Section(0).has_value();
}

// How many bytes of `code` the FDEs describe. Empty if there is no FDE at all.
std::optional<uint64_t> Coverage(std::span<const uint8_t> bytes,
                                 const cfi::FrameSection::Layout& layout,
                                 AddressRange code) {
  ByteSource source(bytes, layout.start);
  cfi::FrameSection section(source, layout);
  std::optional<uint64_t> covered;
  const bool is_whole = section.ForEachFde([&](uint64_t address) {
    const std::optional<cfi::Fde> fde = section.ReadFde(address);
    // A function that the JIT did not load.
    if (fde && fde->code.empty()) return;
    covered =
        covered.value_or(0) + (fde ? fde->code.Intersection(code).size() : 0);
  });
  return is_whole ? covered : covered.value_or(0);
}

}  // namespace

unspool_jit_status ObjectDescription::Read(std::span<const uint8_t> bytes) {
  if (bytes.size() >= RecordBuilder::kMaxSize) return UNSPOOL_JIT_TOO_LARGE;
  ByteSource source(bytes, 0);
  const std::optional<elf::Image> object = OpenObject(source);
  if (!object || !HasSoundHeaders(*object)) return UNSPOOL_JIT_MALFORMED_OBJECT;

  ForEachCodeRange(*object, [&](AddressRange code, AddressRange) {
    span_ = span_.Hull(code);
  });
  if (span_.empty()) return UNSPOOL_JIT_NO_CODE;
  builder_.emplace(span_);
  ForEachCodeRange(*object, [&](AddressRange code, AddressRange) {
    builder_->AddRange(code);
  });
  builder_->SetObject(bytes);
  if (const auto status = AddSymbols(*object, bytes)) return status;
  return AddCfi(*object);
}

unspool_jit_status ObjectDescription::AddSymbols(
    const elf::Image& object, std::span<const uint8_t> bytes) {
  const std::optional<elf::SymbolTable> table = FindSymbols(object);
  if (!table) return UNSPOOL_JIT_MALFORMED_OBJECT;
  unspool_jit_status status = UNSPOOL_JIT_OK;
  uint64_t name_bytes = 0;
  table->ForEach(object.bytes(), [&](const Elf64_Sym& symbol) {
    const AddressRange code = CodeOf(object, symbol);
    if (code.empty()) return true;
    const auto name = table->NameOf(object.bytes(), symbol);
    if (!name) {
      status = UNSPOOL_JIT_MALFORMED_OBJECT;
      return false;
    }
    name_bytes += name->size();
    if (name_bytes > kMaxNameBytesPerObjectByte * bytes.size()) {
      status = UNSPOOL_JIT_TOO_LARGE;
      return false;
    }
    builder_->AddSymbol(
        code, std::string_view(
                  reinterpret_cast<const char*>(bytes.data()) + name->start,
                  name->size()));
    return true;
  });
  return status;
}

// A record holds one section, so the one that describes more code is taken.
unspool_jit_status ObjectDescription::AddCfi(const elf::Image& object) {
  std::optional<uint64_t> best_coverage;
  cfi::FrameSection::Layout best_layout;
  std::span<const uint8_t> best_bytes;
  for (size_t i = 0; i < std::size(kFrameFormats); ++i) {
    const auto parts = FindCfi(object, kFrameFormats[i], span_);
    if (!parts) return UNSPOOL_JIT_MALFORMED_OBJECT;
    if (parts->contents.empty()) continue;
    ScratchVector<uint8_t>& copy = cfi_[i];
    if (!copy.Resize(parts->contents.size())) return UNSPOOL_JIT_OUT_OF_MEMORY;
    if (!elf::RelocatedSection(object.bytes().reader(), *parts)
             .Read(parts->address, copy.begin(), copy.size())) {
      return UNSPOOL_JIT_MALFORMED_OBJECT;
    }
    const cfi::FrameSection::Layout layout = {.format = kFrameFormats[i],
                                              .start = parts->address};
    if (const auto coverage = Coverage(copy.bytes(), layout, span_);
        coverage > best_coverage) {
      best_coverage = coverage;
      best_layout = layout;
      best_bytes = copy.bytes();
    }
  }
  if (best_coverage) {
    builder_->SetCfi(best_bytes, best_layout.start, best_layout.format);
  }
  return UNSPOOL_JIT_OK;
}

}  // namespace unspool::jitreg
