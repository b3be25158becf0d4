// unspool_jit_read_object: from an address to the ELF object that describes it.
#include <unspool/jit.h>

#include "unwind/jit/names.h"
#include "unwind/self/self.h"

unspool_jit_status unspool_jit_read_object(uintptr_t pc,
                                           unspool_jit_object* object,
                                           size_t offset, void* buffer,
                                           size_t capacity) {
  if (object == nullptr || object->size < sizeof(unspool_jit_object) ||
      (buffer == nullptr && capacity != 0)) {
    return UNSPOOL_JIT_INVALID_ARGUMENT;
  }
  return ReadJitObject(unspool::Self(), pc, {offset, buffer, capacity}, object)
             ? UNSPOOL_JIT_OK
             : UNSPOOL_JIT_NOT_FOUND;
}
