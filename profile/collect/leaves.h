// Makes the innermost frame of each named stack the one that its event is
// about.
#ifndef UNSPOOL_PROFILE_COLLECT_LEAVES_H_
#define UNSPOOL_PROFILE_COLLECT_LEAVES_H_

#include <algorithm>

#include "profile/heap/hook_table.h"
#include "profile/profile.h"

namespace unspool::profile {

// For allocations: the caller of operator new, and of our hook in front of it.
inline void DropOperatorNew(Profile& profile) {
  const auto is_allocator = [&](uint32_t index) {
    const Location& location = profile.locations[index];
    const std::string_view name =
        location.places.empty()
            ? ""
            : std::string_view(location.places.back().function);
    return name.starts_with("_Znwm") || name.starts_with("_Znam") ||
           (location.mapping &&
            profile.mappings[*location.mapping].path.ends_with(
                kHeapLibraryName));
  };
  for (Sample& sample : profile.samples) {
    std::vector<uint32_t>& stack = sample.locations;
    stack.erase(stack.begin(),
                std::find_if_not(stack.begin(), stack.end() - 1, is_allocator));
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
