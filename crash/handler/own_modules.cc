#include "crash/handler/own_modules.h"

#include <unspool/unspool.h>

#include <algorithm>
#include <climits>

#include "base/memory/checked_memory.h"
#include "unwind/self/module_list.h"

namespace unspool::crash {
namespace {

const Module* AddModuleAt(uint64_t address, std::span<Module>& modules,
                          std::span<Module> room, Arena& arena) {
  unspool_location location = {};
  location.size = sizeof location;
  char path[PATH_MAX];
  if (unspool_locate(address, &location, path, sizeof path) != 0)
    return nullptr;
  const uint64_t load_address = address - location.offset;
  if (const auto known =
          std::ranges::find(modules, load_address, &Module::load_address);
      known != modules.end())
    return &*known;
  const std::string_view build_id(
      reinterpret_cast<const char*>(location.build_id), location.build_id_size);
  return Append(modules, room,
                {arena.Keep(path[0] != '\0' ? path : "?"), arena.Keep(build_id),
                 load_address});
}

}  // namespace

void FindModulesOf(std::span<Code> codes, Arena& arena) {
  const std::span<Module> room = arena.Reserve<Module>(codes.size());
  std::span<Module> modules;
  for (Code& code : codes)
    code.module = AddModuleAt(code.address, modules, room, arena);
}

void FindModules(ReportBuilder& builder) {
  // Room for those that frames lead to, should the loader's list be damaged.
  constexpr size_t kSpare = 256;
  ScratchVector<LinkMapEntry> listed;
  ListModules(CheckedReader(), &listed);
  const std::span<Module> room =
      builder.arena.Reserve<Module>(listed.size() + kSpare);
  for (const LinkMapEntry& entry : listed)
    AddModuleAt(entry.object.placement.header, builder.report.modules, room,
                builder.arena);
  for (Code& code : builder.codes)
    code.module =
        AddModuleAt(code.address, builder.report.modules, room, builder.arena);
}

ModulePaths PathsOfModuleAt(const Code& code, Arena& arena) {
  char storage[PATH_MAX];
  const ModulePaths paths = FindModulePaths(
      code.address, code.module->path, !code.module->build_id.empty(), storage);
  return {arena.Keep(paths.first), arena.Keep(paths.second)};
}

}  // namespace unspool::crash
