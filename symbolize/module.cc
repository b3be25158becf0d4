#include "symbolize/module.h"

#include <algorithm>

#include "elf/vdso.h"
#include "symbolize/hex.h"

namespace unspool::symbolize {
namespace {

StatusOr<std::unique_ptr<ElfFile>> OpenChecked(const std::string& path,
                                               const std::string& build_id) {
  auto file = ElfFile::Open(path);
  if (!file.ok() || build_id.empty() || (*file)->build_id() == build_id)
    return file;
  return Status("'" + path + "' is of another build");
}

bool HasDebugInfo(const ElfFile* file) {
  return file != nullptr && file->Find(".debug_info") != nullptr;
}

// As a compiler writes it, with every section at 0.
bool IsUnplacedObject(const ElfFile& file) {
  return file.image().header().e_type == ET_REL &&
         std::ranges::all_of(file.sections(), [](const auto& section) {
           return section.header.sh_addr == 0;
         });
}

NameGap GapIn(const ModuleSource& source, const ElfFile* own,
              const ElfFile* separate) {
  for (const ElfFile* file : {own, separate}) {
    if (file != nullptr && file->Find(".symtab") != nullptr)
      return NameGap::kNoSymbol;
  }
  if (source.path == elf::kVdsoName) return NameGap::kVdso;
  return own != nullptr && own->build_id().empty() &&
                 own->Find(".gnu_debuglink") == nullptr
             ? NameGap::kStrippedForGood
             : NameGap::kNoDebugFile;
}

}  // namespace

StatusOr<std::unique_ptr<ElfFile>> OpenModuleFile(const ModuleSource& source) {
  if (!source.image.empty()) return ElfFile::View(source.image, source.path);
  auto file = OpenChecked(source.path, source.build_id);
  if (!file.ok() && !source.other_path.empty()) {
    if (auto other = OpenChecked(source.other_path, source.build_id);
        other.ok())
      return other;
  }
  if (file.ok() && IsUnplacedObject(**file)) {
    return Status("'" + source.path +
                  "' is an object file, whose code has no addresses yet");
  }
  return file;
}

Module::Module(const ModuleSource& source, Detail detail, DebugFiles& files,
               const Loading& loading) {
  const auto opened = OpenModuleFile(source);
  const ElfFile* own = opened.ok() ? opened->get() : nullptr;
  std::unique_ptr<ElfFile> separate;
  if (!HasDebugInfo(own))
    separate =
        files.ByBuildId(own != nullptr ? own->build_id() : source.build_id);
  if (own != nullptr && !HasDebugInfo(own) && !HasDebugInfo(separate.get())) {
    if (auto linked = files.LinkedFrom(*own)) separate = std::move(linked);
  }
  if (!HasDebugInfo(own) && !HasDebugInfo(separate.get())) {
    if (auto fetched = files.Download(
            own != nullptr ? own->build_id() : source.build_id, source.path))
      separate = std::move(fetched);
  }
  if (own == nullptr && separate == nullptr) {
    problem_ = opened.status().Within(
        "", source.build_id.empty() ? ""
                                    : ", and no debug file has the build ID " +
                                          HexOf(source.build_id));
    return;
  }
  code_.emplace(own != nullptr ? *own : *separate);
  gap_ = GapIn(source, own, separate.get());

  if (separate != nullptr) problem_.Update(symbols_.Add(*separate, loading));
  if (own != nullptr &&
      (separate == nullptr || separate->Find(".symtab") == nullptr ||
       !problem_.ok())) {
    problem_.Update(symbols_.Add(*own, loading));
  }
  if (own != nullptr) symbols_.AddPltStubs(*own, loading);
  symbols_.Sort(*loading.budget);

  const ElfFile* described = HasDebugInfo(own) ? own : separate.get();
  if (detail == Detail::kSymbols || !HasDebugInfo(described)) return;
  auto debug_info =
      dwarf::DebugInfo::Open(*described, source.path, files, loading);
  problem_.Update(debug_info.status());
  if (debug_info.ok()) debug_info_ = *std::move(debug_info);
}

Places Module::Find(uint64_t address) {
  Places places =
      debug_info_ != nullptr ? debug_info_->Find(address) : Places();
  // The symbol has the whole name where GCC's debug info has only the last
  // part.
  const SymbolIndex::Found symbol = symbols_.Find(
      address, places.empty() ? std::string_view() : places.back().function);
  if (symbol.name.empty()) return places;
  if (places.empty()) places.push_back({.file = std::string(symbol.file)});
  places.back().function = symbol.name;
  if (symbol.is_stub) places.back().function += "@plt";
  return places;
}

NameGap Module::GapAt(uint64_t address) const {
  return code_ && code_->Contains(address) ? gap_ : NameGap::kNone;
}

Status Module::problem() const {
  return problem_.ok() && debug_info_ != nullptr ? debug_info_->problem()
                                                 : problem_;
}

void Module::ForgetTables() {
  if (debug_info_ != nullptr) debug_info_->ForgetTables();
}

}  // namespace unspool::symbolize
