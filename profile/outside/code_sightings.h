// A process's own list of its generated code is read some milliseconds after a
// sample. This tells whether what it lists can be trusted to have been there.
#ifndef UNSPOOL_PROFILE_OUTSIDE_CODE_SIGHTINGS_H_
#define UNSPOOL_PROFILE_OUTSIDE_CODE_SIGHTINGS_H_

#include <cstdint>
#include <map>

#include "base/address_range.h"

namespace unspool::profile {

class CodeSightings {
 public:
  // The function `identity` is at `code` now. Until the process is seen to
  // reuse an address, it is taken to have been there at `time` too.
  bool WasThereAt(uint64_t time, AddressRange code, uint64_t identity);

 private:
  struct Sighting {
    uint64_t start;
    uint64_t identity;
    uint64_t first_time;
  };

  // By their ends.
  std::map<uint64_t, Sighting> sightings_;
  bool reuses_addresses_ = false;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_CODE_SIGHTINGS_H_
