// Narrows a profile down. Each fails with the choices that there are, if none
// matches.
#ifndef UNSPOOL_PROFILE_SELECTION_H_
#define UNSPOOL_PROFILE_SELECTION_H_

#include <string>

#include "absl/status/status.h"
#include "profile/profile.h"

namespace unspool::profile {

// `wanted` is an ID or a name.
absl::Status SelectThread(Profile& profile, const std::string& wanted);
absl::Status SelectProcess(Profile& profile, const std::string& wanted);

// Takes the weights from the sample type with that name.
absl::Status SelectValue(Profile& profile, const std::string& wanted);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_SELECTION_H_
