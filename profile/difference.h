// The two forms of a difference of profiles. In pprof's, the baseline's samples
// are negative and have BaseLabel. In that of folded stacks, each sample has
// two values.
#ifndef UNSPOOL_PROFILE_DIFFERENCE_H_
#define UNSPOOL_PROFILE_DIFFERENCE_H_

#include <optional>

#include "profile/profile.h"

namespace unspool::profile {

// The first sample type of the second form.
inline constexpr char kBaselineType[] = "baseline";

// Merged into another, it then gives the first form.
void MakeBaseline(Profile& profile);

// The second form, given the first. Empty for any other profile.
std::optional<Profile> WithBaselineBeside(const Profile& difference);

// Whether it has the second form, with no negative value.
bool HasBaselineBeside(const Profile& profile);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_DIFFERENCE_H_
