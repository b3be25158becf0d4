// Profiles in files, whose extension chooses the format.
#ifndef UNSPOOL_PROFILE_FORMAT_FILES_H_
#define UNSPOOL_PROFILE_FORMAT_FILES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "profile/profile.h"

namespace unspool::profile {

// Whether Save is likely to work. It leaves a file that is there untouched.
absl::Status CheckOutputPath(const std::string& path);

// A file that is there is replaced as ReplaceFile does it.
absl::Status Save(const Profile& profile, const std::string& path);

// "a.TAG.pb.gz" for "a.pb.gz".
std::string TaggedPath(const std::string& path, const std::string& tag);

// pprof or folded, whichever it is.
absl::StatusOr<Profile> Parse(std::string_view bytes);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_FORMAT_FILES_H_
