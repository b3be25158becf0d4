// What instruction analysis has found in anonymous code, and at interrupted
// pcs. Signal-safe.
//
// Nothing tells when anonymous code changes. So an entry has a hash of all the
// bytes that the analysis read, and holds only while they are the same.
#ifndef UNSPOOL_UNWIND_SELF_INFERENCE_CACHE_H_
#define UNSPOOL_UNWIND_SELF_INFERENCE_CACHE_H_

#include <optional>

#include "unwind/address_space.h"

namespace unspool {

// Maps it now, since a capture may not in a sandbox.
void ReserveInferenceCache();

// See AddressSpace. `memory` reads this process.
AddressRange LivePageOf(CodeAddress code, Pinned pinned);
void KeepInference(CodeAddress code, const Inferred& inferred,
                   MemoryReader memory);
std::optional<Inferred> FindInference(CodeAddress code, Pinned pinned,
                                      MemoryReader memory);

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_INFERENCE_CACHE_H_
