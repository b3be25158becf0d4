#ifndef UNSPOOL_PROFILE_FORMAT_GZIP_H_
#define UNSPOOL_PROFILE_FORMAT_GZIP_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace unspool::profile {

inline bool IsGzip(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b");
}

std::string Gzip(std::string_view bytes);

// Refuses to give more than 1 GiB.
absl::StatusOr<std::string> Gunzip(std::string_view bytes);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_FORMAT_GZIP_H_
