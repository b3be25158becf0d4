// Folded stacks: a line for each, root first, with ; between frames, then a
// count. A differential file has the count of a baseline before that.
#ifndef UNSPOOL_PROFILE_FORMAT_FOLDED_H_
#define UNSPOOL_PROFILE_FORMAT_FOLDED_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "profile/profile.h"

namespace unspool::profile {

// As flamegraph.pl and its kin mark generated code.
inline constexpr char kGeneratedMark[] = "_[j]";

inline constexpr char kKernelMark[] = "_[k]";

// Where the last word starts, if flamegraph.pl would take it for a count: after
// a blank come digits, and perhaps a point and more of them. Otherwise npos.
size_t FindCount(std::string_view line);

// No weight may be negative.
std::string WriteFolded(const Profile& profile);
absl::StatusOr<Profile> ReadFolded(std::string_view text);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_FORMAT_FOLDED_H_
