#include "jitreg/gdb/object.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <iterator>
#include <optional>
#include <span>

#include "base/hash.h"
#include "base/memory/lazy_mapping.h"
#include "elf/cpu.h"
#include "elf/relocated_section.h"
#include "elf/symbols.h"
#include "jitreg/object/object.h"

namespace unspool::jitreg {
namespace {

// An object has no search table, so this says which FDE to try first for a few
// bytes of code: a tag in the high half, and the FDE's offset in the low one.
constinit LazyMapping<std::array<std::atomic<uint64_t>, 4096>> fde_hints;
constexpr uint64_t kCodeBytesPerHint = 16;

// Not inlined, so that its locals are off the stack while sections are found.
[[gnu::noinline]] bool SearchSection(MemoryReader memory,
                                     const elf::SectionParts& parts,
                                     uint64_t address, GdbJitFde* found) {
  const elf::RelocatedSection relocated(memory, parts);
  ByteSource bytes(relocated.range(), MemoryReader::From(relocated));
  cfi::FrameSection section(bytes,
                            {.format = found->format, .start = parts.address});
  found->section_bytes = parts.contents;
  found->section_address = parts.address;

  const uint64_t hash = HashWords(
      {address / kCodeBytesPerHint, parts.contents.start, parts.contents.end});
  const uint64_t tag = hash >> 32 << 32;
  auto* const hints = fde_hints.MapIfAllowed();
  std::atomic<uint64_t> no_hint = 0;
  std::atomic<uint64_t>& hint =
      hints != nullptr ? (*hints)[hash % hints->size()] : no_hint;
  bool is_found = false;
  const auto try_fde = [&](uint64_t fde_address) {
    if (is_found) return;
    const std::optional<cfi::Fde> fde = section.ReadFde(fde_address);
    if (!fde || !fde->code.Contains(address)) return;
    is_found = true;
    found->fde = *fde;
    hint.store(tag | static_cast<uint32_t>(fde_address - parts.address),
               std::memory_order_relaxed);
  };
  const uint64_t offset = hint.load(std::memory_order_relaxed) ^ tag;
  if (offset <= UINT32_MAX) try_fde(parts.address + offset);
  if (!is_found) section.ForEachFde(try_fde);
  return is_found;
}

}  // namespace

void ReserveFdeHints() { fde_hints.Map(); }

bool CodeMatches(MemoryReader memory, const GdbJitObject& listed,
                 uint64_t address) {
  constexpr uint64_t kRadius = 48;
  // Zeros, which stand for the rest of a field that the range cuts.
  constexpr uint64_t kMargin = 8;
  if (listed.code_copy == 0) return true;
  address = AlignDown(address, 4);
  const AddressRange range = listed.code.Intersection(
      {address - std::min(address, kRadius), address + kRadius});
  uint8_t expected[2 * (kRadius + kMargin)] = {};
  uint8_t actual[2 * kRadius];
  if (!memory.Read(listed.code_copy + (range.start - listed.code.start),
                   expected + kMargin, range.size()) ||
      !memory.Read(range.start, actual, range.size())) {
    return false;
  }
  for (size_t i = 0; i < range.size(); ++i) {
    if (actual[i] != expected[kMargin + i] &&
        !cpu::MayBeRelocated(expected, kMargin + i)) {
      return false;
    }
  }
  return true;
}

bool FindGdbJitFde(MemoryReader memory, const GdbJitObject& listed,
                   uint64_t address, GdbJitFde* found) {
  for (const cfi::FrameFormat format : kFrameFormats) {
    std::optional<elf::SectionParts> parts;
    ReadObjectAt(memory, listed.bytes, [&](const elf::Image& object) {
      parts = FindCfi(object, format, listed.code);
    });
    found->format = format;
    if (parts && !parts->contents.empty() &&
        SearchSection(memory, *parts, address, found)) {
      // The prologue decides most of the rules.
      return CodeMatches(memory, listed,
                         std::max(found->fde.code.start, listed.code.start));
    }
  }
  return false;
}

GdbJitRow::GdbJitRow(MemoryReader memory, const GdbJitFde& found,
                     uint64_t address)
    : memory_(memory),
      distance_(found.section_bytes.start - found.section_address),
      bytes_(AddressRange::Sized(found.section_address,
                                 found.section_bytes.size()),
             MemoryReader::From(*this)),
      section_(bytes_,
               {.format = found.format, .start = found.section_address}),
      lookup_(cfi::FindRowInFde(section_, found.fde, address, &row_)) {}

void LocateInGdbJitObject(MemoryReader memory, const GdbJitObject& listed,
                          uint64_t address, const Located& out) {
  AddressRange function = listed.code;
  AddressRange name;
  ReadObjectAt(memory, listed.bytes, [&](const elf::Image& object) {
    const auto table = FindSymbols(object).value_or(elf::SymbolTable{});
    table.ForEach(object.bytes(), [&](const Elf64_Sym& symbol) {
      const AddressRange code = CodeOf(object, symbol);
      if (!code.Contains(address)) return true;
      const auto stored = table.NameOf(object.bytes(), symbol);
      // Each further symbol would search the whole table for its NUL again.
      if (!stored) return false;
      name = *stored;
      if (!name.empty()) function = code;
      return name.empty();
    });
  });

  if (!out.name.empty()) {
    const size_t stored = std::min(name.size(), out.name.size() - 1);
    if (!memory.Read(name.start, out.name.data(), stored)) name = {};
    out.name[std::min(stored, name.size())] = '\0';
  }
  unspool_jit_location& location = *out.location;
  location.start = function.start;
  location.code_size = function.size();
  location.name_length = name.size();
  location.source = UNSPOOL_JIT_SOURCE_GDB_INTERFACE;
  location.object_size = listed.bytes.size();
}

}  // namespace unspool::jitreg
