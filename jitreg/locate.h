// Names generated code from its record. Signal-safe.
#ifndef UNSPOOL_JITREG_LOCATE_H_
#define UNSPOOL_JITREG_LOCATE_H_

#include <unspool/jit.h>

#include <cstdint>
#include <span>

#include "jitreg/sources.h"

namespace unspool::jitreg {

// The outputs of unspool_jit_locate.
struct Located {
  unspool_jit_location* location;
  std::span<char> name;
  std::span<char> file;

  void Clear() const;
};

// Fills in all of `out` but the source.
void LocateInRecord(const FoundRecord& found, uint64_t address,
                    const Located& out);

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_LOCATE_H_
