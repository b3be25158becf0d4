// Folded stacks: a line for each, root first, with ; between frames, then a
// count.
#ifndef UNSPOOL_PROFILE_FOLDED_H_
#define UNSPOOL_PROFILE_FOLDED_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "profile/profile.h"

namespace unspool::profile {

std::string WriteFolded(const Profile& profile);
absl::StatusOr<Profile> ReadFolded(std::string_view text);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_FOLDED_H_
