// Checks a whole ELF object and describes it to a RecordBuilder. Touches no
// state of the process.
#ifndef UNSPOOL_JITREG_REGISTRY_OBJECT_DESCRIPTION_H_
#define UNSPOOL_JITREG_REGISTRY_OBJECT_DESCRIPTION_H_

#include <unspool/jit.h>

#include <cstdint>
#include <optional>
#include <span>

#include "base/memory/scratch_vector.h"
#include "elf/image.h"
#include "jitreg/registry/record_builder.h"

namespace unspool::jitreg {

class ObjectDescription {
 public:
  // Call it once. `bytes` are borrowed until the record has been created.
  unspool_jit_status Read(std::span<const uint8_t> bytes);

  // Requires that Read succeeded. Errors in the CFI show in its Finish.
  RecordBuilder& builder() { return *builder_; }

 private:
  unspool_jit_status AddSymbols(const elf::Image& object,
                                std::span<const uint8_t> bytes);
  unspool_jit_status AddCfi(const elf::Image& object);

  AddressRange span_;
  std::optional<RecordBuilder> builder_;
  // Relocated, for each of kFrameFormats.
  ScratchVector<uint8_t> cfi_[2];
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_REGISTRY_OBJECT_DESCRIPTION_H_
