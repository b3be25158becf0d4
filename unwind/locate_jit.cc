// unspool_jit_locate: from an address to the name of generated code.
#include <unspool/jit.h>

#include <optional>

#include "jitreg/locate.h"
#include "jitreg/registry.h"
#include "unwind/gdb_code.h"

unspool_jit_status unspool_jit_locate(uintptr_t pc,
                                      unspool_jit_location* location,
                                      char* name, size_t name_capacity,
                                      char* file, size_t file_capacity) {
  if (location == nullptr || location->size < sizeof(unspool_jit_location) ||
      (name == nullptr && name_capacity != 0) ||
      (file == nullptr && file_capacity != 0)) {
    return UNSPOOL_JIT_INVALID_ARGUMENT;
  }
  const unspool::jitreg::Located out = {
      location, {name, name_capacity}, {file, file_capacity}};

  const auto locate = [&](unspool_jit_source source) {
    return source == UNSPOOL_JIT_SOURCE_GDB_INTERFACE
               ? unspool::LocateGdbCode(pc, out)
               : Locate(source, pc, out);
  };

  std::optional<unspool_jit_source> nameless;
  for (const unspool_jit_source source : unspool::jitreg::kSources) {
    if (!locate(source)) continue;
    if (location->name_length != 0) return UNSPOOL_JIT_OK;
    if (!nameless) nameless = source;
  }
  return nameless && locate(*nameless) ? UNSPOOL_JIT_OK : UNSPOOL_JIT_NOT_FOUND;
}
