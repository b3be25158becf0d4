#include "symbolize/module.h"

#include <algorithm>

#include "absl/strings/escaping.h"

namespace unspool::symbolize {
namespace {

absl::StatusOr<std::unique_ptr<ElfFile>> OpenChecked(
    const std::string& path, const std::string& build_id) {
  auto file = ElfFile::Open(path);
  if (!file.ok() || build_id.empty() || (*file)->build_id() == build_id)
    return file;
  return absl::FailedPreconditionError("'" + path + "' is of another build");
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

}  // namespace

absl::StatusOr<std::unique_ptr<ElfFile>> OpenModuleFile(
    const ModuleSource& source) {
  if (!source.image.empty()) return ElfFile::View(source.image, source.path);
  auto file = OpenChecked(source.path, source.build_id);
  if (!file.ok() && !source.other_path.empty()) {
    if (auto other = OpenChecked(source.other_path, source.build_id);
        other.ok())
      return other;
  }
  if (file.ok() && IsUnplacedObject(**file)) {
    return absl::InvalidArgumentError(
        "'" + source.path +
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
  if (own == nullptr && separate == nullptr) {
    std::string message(opened.status().message());
    if (!source.build_id.empty())
      message += ", and no debug file has the build ID " +
                 absl::BytesToHexString(source.build_id);
    problem_ = absl::Status(opened.status().code(), message);
    return;
  }

  if (separate != nullptr) problem_.Update(symbols_.Add(*separate, loading));
  if (own != nullptr &&
      (separate == nullptr || separate->Find(".symtab") == nullptr ||
       !problem_.ok())) {
    problem_.Update(symbols_.Add(*own, loading));
  }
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
  return places;
}

absl::Status Module::problem() const {
  return problem_.ok() && debug_info_ != nullptr ? debug_info_->problem()
                                                 : problem_;
}

void Module::ForgetTables() {
  if (debug_info_ != nullptr) debug_info_->ForgetTables();
}

}  // namespace unspool::symbolize
