// pprof's format: a protocol buffer, gzipped.
#ifndef UNSPOOL_PROFILE_FORMAT_PPROF_H_
#define UNSPOOL_PROFILE_FORMAT_PPROF_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "profile/profile.h"

namespace unspool::profile {

std::string WritePprof(const Profile& profile);

// Takes other profilers' too, gzipped or not.
absl::StatusOr<Profile> ReadPprof(std::string_view bytes);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_FORMAT_PPROF_H_
