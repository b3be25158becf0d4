// What unspool report prints. It is safe for a terminal.
#ifndef UNSPOOL_PROFILE_FORMAT_LISTINGS_H_
#define UNSPOOL_PROFILE_FORMAT_LISTINGS_H_

#include <cstddef>
#include <string>

#include "profile/profile.h"

namespace unspool::profile {

enum class Order : bool { kBySelf, kByTotal };

// The `count` functions, or source lines, that weigh the most.
std::string ListTopFunctions(const Profile& profile, size_t count,
                             Order order = Order::kBySelf);
std::string ListTopLines(const Profile& profile, size_t count, Order order);

// For the function with that name, or else for the heaviest few that have it in
// theirs. Empty if there is none.
std::string ListCallersAndCallees(const Profile& profile,
                                  const std::string& name, size_t count);

// The fewest instructions that make up 80% of the weight, none of which may be
// negative.
std::string ListHotInstructions(const Profile& profile);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_FORMAT_LISTINGS_H_
