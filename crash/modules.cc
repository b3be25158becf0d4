#include "crash/modules.h"

#include <unspool/unspool.h>

#include <algorithm>
#include <climits>

#include "base/checked_memory.h"
#include "base/mapped_file.h"
#include "unwind/module_list.h"

namespace unspool::crash {
namespace {

uint64_t LookupAddress(const Frame& frame) {
  return frame.pc - (frame.is_return_address ? 1 : 0);
}

const Module* AddModuleAt(uint64_t address, Draft& draft,
                          std::span<Module> room) {
  unspool_location location = {};
  location.size = sizeof location;
  char path[PATH_MAX];
  if (unspool_locate(address, &location, path, sizeof path) != 0)
    return nullptr;
  const uint64_t load_address = address - location.offset;
  std::span<Module>& modules = draft.report.modules;
  if (const auto known =
          std::ranges::find(modules, load_address, &Module::load_address);
      known != modules.end())
    return &*known;
  const std::string_view build_id(
      reinterpret_cast<const char*>(location.build_id), location.build_id_size);
  return Append(modules, room,
                {draft.arena.Keep(path[0] != '\0' ? path : "?"),
                 draft.arena.Keep(build_id), load_address});
}

}  // namespace

void CollectCodes(Draft& draft) {
  static constexpr Code kUnknown = {};
  size_t count = 0;
  for (const Thread& thread : draft.report.threads)
    count += thread.frames.size();
  const std::span<uint64_t> room = draft.arena.Reserve<uint64_t>(count);
  std::span<uint64_t> addresses;
  for (const Thread& thread : draft.report.threads) {
    for (const Frame& frame : thread.frames)
      Append(addresses, room, LookupAddress(frame));
  }
  std::ranges::sort(addresses);
  draft.codes = draft.arena.Make<Code>(
      std::unique(addresses.begin(), addresses.end()) - addresses.begin());
  for (size_t i = 0; i < draft.codes.size(); ++i)
    draft.codes[i].address = addresses[i];
  for (const Thread& thread : draft.report.threads) {
    for (Frame& frame : thread.frames) {
      frame.code = draft.codes.empty() ? &kUnknown
                                       : &*std::ranges::lower_bound(
                                             draft.codes, LookupAddress(frame),
                                             {}, &Code::address);
    }
  }
}

void FindModules(Draft& draft) {
  // Room for those that frames lead to, should the loader's list be damaged.
  constexpr size_t kSpare = 256;
  ScratchVector<ListedModule> listed;
  ListModules(CheckedCopier(), &listed);
  const std::span<Module> room =
      draft.arena.Reserve<Module>(listed.size() + kSpare);
  for (const ListedModule& entry : listed)
    AddModuleAt(entry.object.placement.header, draft, room);
  for (Code& code : draft.codes)
    code.module = AddModuleAt(code.address, draft, room);
}

ModulePaths::ModulePaths(const Code& code, Arena& arena) {
  char storage[PATH_MAX];
  if (code.module->build_id.empty()) {
    first = arena.Keep(PathOfMappedFile(code.address, storage));
  } else {
    first = code.module->path;
    second = arena.Keep(PathOfProgramLink(storage));
  }
}

}  // namespace unspool::crash
