#include "crash/handler/symbol_names.h"

#include <algorithm>

#include "base/os/file.h"
#include "crash/gather/codes.h"
#include "crash/handler/own_modules.h"
#include "elf/function_symbol.h"
#include "elf/notes.h"
#include "elf/symbols.h"
#include "elf/vdso.h"
#include "unwind/modules/exports.h"
#include "unwind/self/self.h"

namespace unspool::crash {
namespace {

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

// Calls use(image, table) with the best symbols of the module of `code`, if it
// has any.
template <typename Use>
void WithSymbols(const Code& code, Arena& arena, Use use) {
  const auto is_the_module = [&](ByteSource& bytes) {
    const std::string_view build_id = code.module->build_id;
    const auto image = elf::Image::Open(bytes, 0);
    if (!image || (!build_id.empty() && !elf::FileHasBuildId(*image, build_id)))
      return false;
    auto section = image->FindSectionOfType(SHT_SYMTAB);
    if (!section) section = image->FindSectionOfType(SHT_DYNSYM);
    if (const auto table =
            section ? elf::SymbolTable::Of(*image, *section) : std::nullopt)
      use(*image, *table);
    return true;
  };
  if (code.module->path == elf::kVdsoName) {
    const std::string_view image = elf::VdsoImage();
    ByteSource bytes(
        {reinterpret_cast<const uint8_t*>(image.data()), image.size()}, 0);
    is_the_module(bytes);
    return;
  }
  const ModulePaths paths = PathsOfModuleAt(code, arena);
  for (const std::string_view path : {paths.first, paths.second}) {
    File file;
    if (path.empty() || file.Open(path.data()) != 0) continue;
    ByteSource bytes(file.extent(), MemoryReader::From(file));
    if (is_the_module(bytes)) return;
  }
}

}  // namespace

void NameFromSymbols(std::span<Code> codes, Arena& arena) {
  ForEachModuleInUse(codes, [&](std::span<Code> in_module) {
    WithSymbols(in_module[0], arena,
                [&](const elf::Image& image, const elf::SymbolTable& table) {
                  SymbolSearch(image, table, in_module, arena).Run();
                });
  });
}

uint64_t FindFunctionBeside(const Code& code, std::string_view name,
                            Arena& arena) {
  uint64_t found = FindExport(Self(), code.address, name).start;
  if (found != 0) return found;
  WithSymbols(code, arena,
              [&](const elf::Image& image, const elf::SymbolTable& table) {
                table.ForEach(image.bytes(), [&](const Elf64_Sym& symbol) {
                  if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
                      symbol.st_shndx != SHN_UNDEF &&
                      table.HasName(image.bytes(), symbol, name))
                    found = code.module->load_address + symbol.st_value;
                  return found == 0;
                });
              });
  return found;
}

}  // namespace unspool::crash
