#include "remote/mapped_modules.h"

#include <algorithm>

#include "elf/image.h"
#include "elf/vdso.h"
#include "remote/module_image.h"
#include "unwind/modules/describe.h"

namespace unspool::remote {
namespace {

// A linker or a symbolizer maps a whole ELF file too, but only to read it.
bool IsLoaded(const Module& module, const Mapping& first,
              std::span<const Mapping> mappings, MemoryReader memory) {
  ByteSource bytes(first.addresses, memory);
  const auto image = elf::Image::Open(bytes, first.addresses.start);
  const auto code =
      image ? image->LoadedSegmentAt(module.code.start - module.bias)
            : std::nullopt;
  const Mapping* mapping = MappingAt(mappings, module.code.start);
  if (mapping == nullptr || !mapping->is_executable) return false;
  // Text may have been moved to anonymous huge pages.
  return !code || mapping->path != first.path ||
         mapping->offset + (module.code.start - mapping->addresses.start) ==
             code->p_offset;
}

}  // namespace

const Mapping* MappingAt(std::span<const Mapping> mappings, uint64_t address) {
  const auto next = std::ranges::upper_bound(
      mappings, address, {},
      [](const Mapping& each) { return each.addresses.end; });
  return next != mappings.end() && next->addresses.Contains(address) ? &*next
                                                                     : nullptr;
}

std::vector<MappedModule> FindMappedModules(std::span<const Mapping> mappings,
                                            MemoryReader memory) {
  std::vector<MappedModule> modules;
  for (const Mapping& mapping : mappings) {
    const uint64_t header = mapping.addresses.start;
    // To read a device's memory may have effects.
    const bool may_be_module = mapping.path == elf::kVdsoName ||
                               (mapping.path.starts_with('/') &&
                                (!mapping.path.starts_with("/dev/") ||
                                 mapping.path.starts_with("/dev/shm/")));
    // Each segment of a small file may map its first page again.
    if (!may_be_module || mapping.offset != 0 ||
        (!modules.empty() && modules.back().module.mapping.Contains(header)))
      continue;
    if (Module module; DescribeModule({header}, memory, memory, &module) &&
                       IsLoaded(module, mapping, mappings, memory))
      modules.push_back({mapping, module, BuildIdOf(module, memory)});
  }
  return modules;
}

}  // namespace unspool::remote
