#include "profile/outside/code_sightings.h"

#include "base/os/clock.h"

namespace unspool::profile {

bool CodeSightings::WasThereAt(uint64_t time, AddressRange code,
                               uint64_t identity) {
  constexpr size_t kMaxSightings = 1 << 20;
  auto next = sightings_.upper_bound(code.start);
  if (next != sightings_.end() && next->second.identity == identity)
    return !reuses_addresses_ || next->second.first_time <= time;
  for (; next != sightings_.end() && next->second.start < code.end;
       next = sightings_.erase(next))
    reuses_addresses_ = true;
  if (sightings_.size() == kMaxSightings) sightings_.clear();
  sightings_[code.end] = {code.start, identity,
                          static_cast<uint64_t>(FastNanoseconds())};
  return !reuses_addresses_;
}

}  // namespace unspool::profile
