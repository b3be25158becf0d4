// Makes a profile of perf's recording.
#ifndef UNSPOOL_CLI_REPORT_PERF_IMPORT_H_
#define UNSPOOL_CLI_REPORT_PERF_IMPORT_H_

#include <cstdio>
#include <string>

#include "absl/status/statusor.h"
#include "profile/profile.h"
#include "symbolize/symbolizer.h"

namespace unspool::cli {

inline constexpr char kPartialNote[] =
    "This is only the first part of the recording, since ";

// The magic has been read from `stream`. `event` is empty for the first. What
// comes before any damage is kept, with a note.
absl::StatusOr<profile::Profile> ImportPerfData(
    std::FILE* stream, const std::string& event,
    const symbolize::Options& symbols);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_REPORT_PERF_IMPORT_H_
