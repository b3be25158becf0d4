// Makes the innermost frame of each named stack the one that its event is
// about.
#ifndef UNSPOOL_PROFILE_COLLECT_LEAVES_H_
#define UNSPOOL_PROFILE_COLLECT_LEAVES_H_

#include "profile/profile.h"

namespace unspool::profile {

// For allocations: the caller of operator new.
inline void DropOperatorNew(Profile& profile) {
  for (Sample& sample : profile.samples) {
    while (sample.locations.size() > 1) {
      const symbolize::Places& places =
          profile.locations[sample.locations[0]].places;
      if (places.empty() || !(places.back().function.starts_with("_Znwm") ||
                              places.back().function.starts_with("_Znam")))
        break;
      sample.locations.erase(sample.locations.begin());
    }
  }
}

// For calls: the function, and not what was inlined at its first instruction.
inline void DropInlinedLeaves(Profile& profile) {
  for (const Sample& sample : profile.samples) {
    symbolize::Places& places = profile.locations[sample.locations[0]].places;
    if (places.size() > 1) places.erase(places.begin(), places.end() - 1);
  }
}

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_LEAVES_H_
