// What unspool report prints. It is safe for a terminal.
#ifndef UNSPOOL_PROFILE_FORMAT_LISTINGS_H_
#define UNSPOOL_PROFILE_FORMAT_LISTINGS_H_

#include <cstddef>
#include <string>

#include "profile/profile.h"

namespace unspool::profile {

// The `count` functions that weigh the most themselves.
std::string ListTopFunctions(const Profile& profile, size_t count);

// The fewest instructions that make up 80% of the weight, none of which may be
// negative.
std::string ListHotInstructions(const Profile& profile);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_FORMAT_LISTINGS_H_
