// Names and ELF objects of generated code, from the first of jitreg::kSources
// that has them. Signal-safe.
#ifndef UNSPOOL_UNWIND_JIT_NAMES_H_
#define UNSPOOL_UNWIND_JIT_NAMES_H_

#include <unspool/jit.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "jitreg/locate.h"
#include "unwind/address_space.h"

namespace unspool {

// As unspool_jit_locate.
bool LocateGeneratedCode(AddressSpace& space, uint64_t address,
                         const jitreg::Located& out);

// Which of an object's bytes to copy, and where to.
struct ObjectPiece {
  size_t offset = 0;
  void* buffer = nullptr;
  size_t capacity = 0;

  size_t SizeToCopy(size_t object_size) const {
    return std::min(capacity, object_size - std::min(offset, object_size));
  }
};

// As unspool_jit_read_object.
bool ReadJitObject(AddressSpace& space, uint64_t address,
                   const ObjectPiece& piece, unspool_jit_object* object);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_JIT_NAMES_H_
