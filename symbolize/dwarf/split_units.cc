#include "symbolize/dwarf/split_units.h"

#include <dwarf.h>

#include <filesystem>

namespace unspool::symbolize::dwarf {

std::string SplitFileOf(const Die& root) {
  std::string_view name = root.StringOf(DW_AT_dwo_name);
  if (name.empty()) name = root.StringOf(DW_AT_GNU_dwo_name);
  if (name.empty()) return "";
  return std::filesystem::path(root.StringOf(DW_AT_comp_dir)) / name;
}

Status SplitUnits::Search(uint64_t id, const std::string& path) {
  Status status;
  for (const std::string& module_path : module_paths_) {
    for (const std::string& place :
         files_.PlacesOfSplitFile(path, module_path)) {
      if (roots_.contains(id)) return status;
      if (!tried_.insert(place).second) continue;
      const auto file = ElfFile::Open(place);
      if (!file.ok()) continue;
      auto object = Object::Open(**file, Object::Kind::kSplit, loading_);
      status.Update(object.status());
      if (!object.ok()) continue;
      ForEachUnit(**object, [&](const UnitHeader& header, const Die& root) {
        roots_.try_emplace(header.split_id, Root{object->get(), root.Offset()});
      });
      objects_.push_back(*std::move(object));
    }
  }
  return status;
}

StatusOr<Die> SplitUnits::Find(uint64_t id, const std::string& path) {
  Status status;
  for (const std::string& module_path : module_paths_)
    status.Update(Search(id, module_path + ".dwp"));
  status.Update(Search(id, path));
  if (const auto found = roots_.find(id); found != roots_.end()) {
    return Die::At(*found->second.object, found->second.offset);
  }
  status.Update(Status(
      "'" + path +
      "' is missing or is of another build, so inlined calls are not shown"));
  return status;
}

}  // namespace unspool::symbolize::dwarf
