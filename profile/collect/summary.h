// What a recording says of itself at its end.
#ifndef UNSPOOL_PROFILE_COLLECT_SUMMARY_H_
#define UNSPOOL_PROFILE_COLLECT_SUMMARY_H_

#include <string>

#include "profile/collect/builder.h"
#include "profile/profile.h"

namespace unspool::profile {

// Lines that are safe to print.
std::string Summarise(const Profile& profile, const Statistics& statistics);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_SUMMARY_H_
