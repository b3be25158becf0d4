// Names generated code from the registry. Signal-safe.
#ifndef UNSPOOL_JITREG_LOCATE_H_
#define UNSPOOL_JITREG_LOCATE_H_

#include <unspool/jit.h>

#include <cstdint>
#include <span>

namespace unspool::jitreg {

// The outputs of unspool_jit_locate.
struct Located {
  unspool_jit_location* location;
  std::span<char> name;
  std::span<char> file;

  void Clear() const;
};

// Returns false, with `out` cleared, if the source has no code at `address`.
bool Locate(unspool_jit_source source, uint64_t address, const Located& out);

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_LOCATE_H_
