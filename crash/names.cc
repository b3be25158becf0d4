#include "crash/names.h"

#include <unspool/jit.h>

#include <algorithm>
#include <climits>

#include "base/demangle.h"
#include "base/file.h"
#include "crash/modules.h"
#include "elf/function_symbol.h"
#include "elf/symbols.h"
#include "elf/vdso.h"
#include "jitreg/perf_map_scan.h"

namespace unspool::crash {
namespace {

constexpr size_t kMaxNameSize = 4096;

void SetPlace(Code& code, const SourcePlace& place, Arena& arena) {
  const std::span<SourcePlace> places = arena.Make<SourcePlace>(1);
  if (!places.empty()) places[0] = place;
  code.places = places;
}

bool HasBuildId(const elf::Image& image, std::string_view wanted) {
  for (uint64_t i = 0; const auto segment = image.Segment(i); ++i) {
    if (segment->p_type != PT_NOTE) continue;
    const AddressRange id = elf::FindBuildId(
        image.bytes(),
        AddressRange::Sized(segment->p_offset, segment->p_filesz),
        segment->p_align);
    char stored[UNSPOOL_MAX_BUILD_ID_SIZE];
    const size_t size = std::min(id.size(), sizeof stored);
    if (size != 0)
      return image.bytes().Read(id.start, stored, size) &&
             std::string_view(stored, size) == wanted;
  }
  return false;
}

// One pass over a module's symbols serves all its addresses.
class SymbolSearch {
 public:
  SymbolSearch(const elf::Image& image, const elf::SymbolTable& table,
               std::span<Code> codes, Arena& arena)
      : image_(image),
        table_(table),
        codes_(codes),
        arena_(arena),
        best_(arena.Make<Elf64_Sym>(codes.size())) {}

  void Run() {
    if (best_.empty()) return;
    table_.ForEach(image_.bytes(), [&](const Elf64_Sym& symbol) {
      if (elf::MayNameCode(symbol) && symbol.st_size != 0) Consider(symbol);
      return true;
    });
    for (size_t i = 0; i < best_.size(); ++i) {
      const std::string_view name =
          best_[i].st_size != 0 ? elf::WithoutVersion(NameOf(best_[i])) : "";
      if (!name.empty())
        SetPlace(codes_[i], {KeepDemangled(name, arena_)}, arena_);
    }
  }

 private:
  // Valid until the next call.
  std::string_view NameOf(const Elf64_Sym& symbol) {
    const AddressRange name =
        table_.NameOf(image_.bytes(), symbol).value_or(AddressRange{});
    const size_t size = std::min(name.size(), sizeof name_);
    return size != 0 && image_.bytes().Read(name.start, name_, size)
               ? std::string_view(name_, size)
               : "";
  }

  uint64_t RankOf(const Elf64_Sym& symbol) {
    return elf::RankOfAlias(symbol, NameOf(symbol));
  }

  void Consider(const Elf64_Sym& symbol) {
    const auto range = AddressRange::Sized(
        codes_[0].module->load_address + symbol.st_value, symbol.st_size);
    size_t i =
        std::ranges::lower_bound(codes_, range.start, {}, &Code::address) -
        codes_.begin();
    for (; i < codes_.size() && range.Contains(codes_[i].address); ++i) {
      Elf64_Sym& best = best_[i];
      if (best.st_size == 0 || symbol.st_value > best.st_value ||
          (symbol.st_value == best.st_value && RankOf(symbol) < RankOf(best))) {
        best = symbol;
      }
    }
  }

  const elf::Image& image_;
  const elf::SymbolTable& table_;
  std::span<Code> codes_;
  Arena& arena_;
  std::span<Elf64_Sym> best_;
  char name_[kMaxNameSize];
};

// Returns false if the bytes are not the module's.
bool NameFrom(ByteSource& bytes, std::span<Code> codes, Arena& arena) {
  const std::string_view build_id = codes[0].module->build_id;
  const auto image = elf::Image::Open(bytes, 0);
  if (!image || (!build_id.empty() && !HasBuildId(*image, build_id)))
    return false;
  auto section = image->FindSectionOfType(SHT_SYMTAB);
  if (!section) section = image->FindSectionOfType(SHT_DYNSYM);
  if (const auto table =
          section ? elf::SymbolTable::Of(*image, *section) : std::nullopt) {
    SymbolSearch(*image, *table, codes, arena).Run();
  }
  return true;
}

void NameInModule(std::span<Code> codes, Arena& arena) {
  if (codes[0].module->path == elf::kVdsoName) {
    const std::string_view image = elf::VdsoImage();
    ByteSource bytes(
        {reinterpret_cast<const uint8_t*>(image.data()), image.size()}, 0);
    NameFrom(bytes, codes, arena);
    return;
  }
  const ModulePaths paths(codes[0], arena);
  for (const std::string_view path : {paths.first, paths.second}) {
    File file;
    if (path.empty() || file.Open(path.data()) != 0) continue;
    ByteSource bytes(file.extent(), Copier::From(file));
    if (NameFrom(bytes, codes, arena)) return;
  }
}

}  // namespace

std::string_view KeepDemangled(std::string_view name, Arena& arena) {
  char storage[kMaxDemangledSize];
  return arena.Keep(Demangle(name, storage));
}

void NameFromSymbols(Draft& draft) {
  ForEachModuleInUse(draft.codes, [&](std::span<Code> codes) {
    NameInModule(codes, draft.arena);
  });
}

void NameGeneratedCode(Draft& draft) {
  // Each reads the whole map.
  int scans_left = 128;
  for (Code& code : draft.codes) {
    if (!code.places.empty()) continue;
    char name[kMaxNameSize];
    char file[PATH_MAX];
    unspool_jit_location location = {};
    location.size = sizeof location;
    code.is_generated =
        unspool_jit_locate(code.address, &location, name, sizeof name, file,
                           sizeof file) == UNSPOOL_JIT_OK;
    if (name[0] == '\0' && code.module == nullptr && scans_left-- > 0) {
      code.is_generated |=
          jitreg::ScanPerfMap(nullptr, code.address, {&location, name, file});
    }
    if (!code.is_generated) continue;
    SourcePlace place = {KeepDemangled(name, draft.arena),
                         draft.arena.Keep(file)};
    if (location.position_kind == UNSPOOL_JIT_POSITION_BYTECODE_INDEX)
      place.bytecode_index = location.position;
    if (location.position_kind == UNSPOOL_JIT_POSITION_LINE)
      place.line = location.position;
    SetPlace(code, place, draft.arena);
  }
}

}  // namespace unspool::crash
