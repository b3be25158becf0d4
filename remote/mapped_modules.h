// Finds the ELF modules among the mappings of a process or a core file.
#ifndef UNSPOOL_REMOTE_MAPPED_MODULES_H_
#define UNSPOOL_REMOTE_MAPPED_MODULES_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/memory/memory_reader.h"
#include "remote/mapping.h"
#include "unwind/module.h"

namespace unspool::remote {

struct MappedModule {
  uint64_t header() const { return module.identity.placement.header; }

  // Of its ELF header.
  Mapping mapping;
  Module module;
  // Raw bytes.
  std::string build_id;
};

// `mappings` are in order of address, and so is the result.
std::vector<MappedModule> FindMappedModules(std::span<const Mapping> mappings,
                                            MemoryReader memory);

// Null if none holds the address.
const Mapping* MappingAt(std::span<const Mapping> mappings, uint64_t address);

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_MAPPED_MODULES_H_
