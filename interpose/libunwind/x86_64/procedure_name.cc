#include "interpose/libunwind/x86_64/procedure_name.h"

#include <unspool/jit.h>

#include <algorithm>
#include <climits>
#include <optional>

#include "base/os/file.h"
#include "base/os/mapped_file.h"
#include "elf/function_symbol.h"
#include "elf/notes.h"
#include "elf/symbols.h"
#include "elf/vdso.h"

namespace unspool::libunwind {
namespace {

Result NameFromSymbols(const elf::Image& image, uint64_t address,
                       std::span<char> name, uint64_t* offset) {
  auto section = image.FindSectionOfType(SHT_SYMTAB);
  if (!section) section = image.FindSectionOfType(SHT_DYNSYM);
  const auto table =
      section ? elf::SymbolTable::Of(image, *section) : std::nullopt;
  if (!table) return kNoInformation;
  // Returns whether all of it fits.
  const auto store = [&](const Elf64_Sym& symbol) {
    const AddressRange text =
        table->NameOf(image.bytes(), symbol).value_or(AddressRange{});
    const size_t size = std::min(text.size(), name.size() - 1);
    name[image.bytes().Read(text.start, name.data(), size) ? size : 0] = '\0';
    return size == text.size();
  };
  std::optional<Elf64_Sym> best;
  uint64_t best_rank = 0;
  table->ForEach(image.bytes(), [&](const Elf64_Sym& symbol) {
    if (!elf::MayNameCode(symbol) ||
        address - symbol.st_value >= symbol.st_size)
      return true;
    store(symbol);
    const uint64_t rank = elf::RankOfAlias(symbol, name.data());
    if (!best || symbol.st_value > best->st_value ||
        (symbol.st_value == best->st_value && rank < best_rank)) {
      best = symbol;
      best_rank = rank;
    }
    return true;
  });
  if (!best) return kNoInformation;
  *offset = address - best->st_value;
  return store(*best) ? kSuccess : kNoMemory;
}

Result NameInModule(uint64_t address, std::span<char> name, uint64_t* offset) {
  char path[PATH_MAX];
  unspool_location location = {};
  location.size = sizeof location;
  if (unspool_locate(address, &location, path, sizeof path) != 0)
    return kNoInformation;
  if (path == elf::kVdsoName) {
    const std::string_view vdso = elf::VdsoImage();
    ByteSource bytes(
        {reinterpret_cast<const uint8_t*>(vdso.data()), vdso.size()}, 0);
    const auto image = elf::Image::Open(bytes, 0);
    return image ? NameFromSymbols(*image, location.offset, name, offset)
                 : kNoInformation;
  }
  const std::string_view build_id(
      reinterpret_cast<const char*>(location.build_id), location.build_id_size);
  // With a build ID, the loaded path is kept and only a short link is stored.
  char link[64];
  const ModulePaths paths =
      FindModulePaths(address, path, !build_id.empty(),
                      build_id.empty() ? std::span<char>(path) : link);
  for (const std::string_view candidate : {paths.first, paths.second}) {
    File file;
    if (candidate.empty() || file.Open(candidate.data()) != 0) continue;
    ByteSource bytes(file.extent(), MemoryReader::From(file));
    const auto image = elf::Image::Open(bytes, 0);
    if (image && (build_id.empty() || elf::FileHasBuildId(*image, build_id)))
      return NameFromSymbols(*image, location.offset, name, offset);
  }
  return kNoInformation;
}

}  // namespace

Result NameProcedure(const unspool_frame& frame, std::span<char> name,
                     uint64_t* offset) {
  const uint64_t address = frame.pc - frame.is_return_address;
  unspool_jit_location generated = {};
  generated.size = sizeof generated;
  if (unspool_jit_locate(address, &generated, name.data(), name.size(), nullptr,
                         0) == UNSPOOL_JIT_OK &&
      generated.name_length != 0) {
    *offset = frame.pc - generated.start;
    return generated.name_length < name.size() ? kSuccess : kNoMemory;
  }
  const Result result = NameInModule(address, name, offset);
  *offset += frame.is_return_address;
  return result;
}

}  // namespace unspool::libunwind
