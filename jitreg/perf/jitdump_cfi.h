// The CFI of jitdump unwind records: checked on the way in, and rewritten for
// perf on the way out. Holds no process state.
#ifndef UNSPOOL_JITREG_PERF_JITDUMP_CFI_H_
#define UNSPOOL_JITREG_PERF_JITDUMP_CFI_H_

#include <cstdint>
#include <optional>
#include <span>

#include "base/address_range.h"
#include "base/memory/scratch_vector.h"
#include "cfi/frame_section.h"

namespace unspool::jitreg {

// Whether `eh_frame`, placed after `code`, is well-formed, starts where the
// code does, stays inside it, and has a frame that changes. CFI that never
// changes is right only for a leaf, and is what a writer with none to give
// makes up.
bool IsPlausibleCfi(std::span<const uint8_t> eh_frame, AddressRange code);

// Fills `out` with .eh_frame and .eh_frame_hdr that hold `fdes`, which are in
// rising order and start inside `code`. Returns the size of the second, or
// nothing if the rules would not survive the move.
std::optional<uint64_t> EncodeCfi(const cfi::FrameSection& section,
                                  std::span<const cfi::Fde> fdes,
                                  AddressRange code,
                                  ScratchVector<uint8_t>* out);

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_PERF_JITDUMP_CFI_H_
