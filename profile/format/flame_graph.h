// One HTML page that needs nothing else.
#ifndef UNSPOOL_PROFILE_FORMAT_FLAME_GRAPH_H_
#define UNSPOOL_PROFILE_FORMAT_FLAME_GRAPH_H_

#include <string>

#include "profile/profile.h"

namespace unspool::profile {

// No weight may be negative.
std::string WriteFlameGraph(const Profile& profile);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_FORMAT_FLAME_GRAPH_H_
