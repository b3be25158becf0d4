// unspool_jit_locate: from an address to the name of generated code.
#include <unspool/jit.h>

#include "unwind/jit/names.h"
#include "unwind/self/self.h"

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

  return LocateGeneratedCode(unspool::Self(), pc, out) ? UNSPOOL_JIT_OK
                                                       : UNSPOOL_JIT_NOT_FOUND;
}
