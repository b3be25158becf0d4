// unspool_locate: from an address to its module.
#include <unspool/unspool.h>

#include <algorithm>
#include <cerrno>

#include "base/memory/checked_memory.h"
#include "unwind/self/known_modules.h"
#include "unwind/self/module_file.h"

int unspool_locate(uintptr_t pc, unspool_location* location, char* path,
                   size_t path_capacity) {
  if (location == nullptr || location->size < sizeof(unspool_location) ||
      (path == nullptr && path_capacity != 0)) {
    return EINVAL;
  }
  *location = {location->size, 0, 0, 0, {}};
  if (path_capacity != 0) path[0] = '\0';

  unspool::Module module;
  if (!FindModule(pc, unspool::Pinned::kNo, &module)) return ENOENT;
  const size_t id_size =
      std::min<size_t>(module.build_id_size, UNSPOOL_MAX_BUILD_ID_SIZE);
  if (id_size != 0 &&
      !unspool::CheckedReader().Read(module.identity.build_id_address,
                                     location->build_id, id_size)) {
    return ENOENT;
  }
  location->build_id_size = id_size;
  location->offset = pc - module.bias;
  location->path_length = GetModulePath(module, {path, path_capacity});
  return 0;
}
