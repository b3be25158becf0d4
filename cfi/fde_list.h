// All FDEs of a section, each with the code that FindFde finds it for.
#ifndef UNSPOOL_CFI_FDE_LIST_H_
#define UNSPOOL_CFI_FDE_LIST_H_

#include "base/memory/scratch_vector.h"
#include "cfi/frame_section.h"
#include "cfi/search_table.h"

namespace unspool::cfi {

struct FdeSpan {
  AddressRange code;
  // The FDE there may be malformed.
  uint64_t address;
};

enum class FdeListing : uint8_t {
  kSound,
  kSomeMalformed,
  // The search table is damaged, so a binary search in it gives unpredictable
  // results.
  kBadSearchTable,
};

// Fills `fdes`, which must be empty, in order of address. No two overlap.
FdeListing ListFdes(FrameSection& section, const SearchTable* search_table,
                    ScratchVector<FdeSpan>* fdes);

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_FDE_LIST_H_
