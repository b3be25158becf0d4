// Writes a file under a name that other users can predict, perhaps as root and
// in a folder where they can plant links and files.
#ifndef UNSPOOL_PROFILE_FORMAT_OUTPUT_FILE_H_
#define UNSPOOL_PROFILE_FORMAT_OUTPUT_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace unspool::profile {

// A file that is there is replaced atomically, or not at all, and the new one
// takes over its mode, access list and owner as far as we may set them. A
// symbolic link stays a link. docs/profile-formats.md says which links and
// files are not trusted.
absl::Status ReplaceFile(const std::string& path, std::string_view bytes);

// Whether ReplaceFile is likely to work. It changes nothing.
absl::Status CheckReplaceable(const std::string& path);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_FORMAT_OUTPUT_FILE_H_
