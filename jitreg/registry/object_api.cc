// The public call that registers an ELF object.
#include <unspool/jit.h>

#include "jitreg/registry/object_description.h"
#include "jitreg/registry/registry.h"

unspool_jit_status unspool_jit_register_object(const void* object,
                                               size_t object_size,
                                               unspool_jit_handle* handle) {
  if (object == nullptr || handle == nullptr) {
    return UNSPOOL_JIT_INVALID_ARGUMENT;
  }
  unspool::jitreg::ObjectDescription description;
  if (const unspool_jit_status status = description.Read(
          {static_cast<const uint8_t*>(object), object_size})) {
    return status;
  }
  return Register(UNSPOOL_JIT_SOURCE_REGISTERED, description.builder(), handle);
}
