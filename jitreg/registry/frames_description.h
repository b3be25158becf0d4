// Copies and checks what __register_frame is given, and describes it to a
// RecordBuilder. Touches no state of the process.
#ifndef UNSPOOL_JITREG_REGISTRY_FRAMES_DESCRIPTION_H_
#define UNSPOOL_JITREG_REGISTRY_FRAMES_DESCRIPTION_H_

#include <unspool/jit.h>

#include <cstdint>
#include <optional>

#include "base/memory/byte_source.h"
#include "base/memory/scratch_vector.h"
#include "cfi/frame_section.h"
#include "jitreg/registry/record_builder.h"

namespace unspool::jitreg {

class FramesDescription {
 public:
  // Call it once. At `address` in `memory` is a CIE, which starts a section
  // that ends in a zero, or else a single FDE.
  unspool_jit_status Read(ByteSource& memory, uint64_t address);

  // Requires that Read succeeded. Errors in the rules show in its Finish.
  RecordBuilder& builder() { return *builder_; }

 private:
  bool Append(ByteSource& memory, AddressRange range);
  bool CopySection(cfi::FrameSection& section);
  bool CopyFde(ByteSource& memory, uint64_t address, const cfi::Fde& fde);
  unspool_jit_status Describe();

  ScratchVector<uint8_t> copy_;
  // The address that pc-relative values in the copy assume it to have.
  uint64_t address_ = 0;
  std::optional<RecordBuilder> builder_;
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_REGISTRY_FRAMES_DESCRIPTION_H_
