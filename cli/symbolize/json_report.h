// Completes a crash report in JSON. Only the "symbols" of frames change.
#ifndef UNSPOOL_CLI_SYMBOLIZE_JSON_REPORT_H_
#define UNSPOOL_CLI_SYMBOLIZE_JSON_REPORT_H_

#include <optional>

#include "absl/status/statusor.h"
#include "cli/symbolize/report_lookup.h"

namespace unspool::cli {

// Empty unless a report starts at the first line. It may be on that line alone,
// as it was written, or have been spread over many.
std::optional<absl::StatusOr<Completed>> CompleteJsonReport(
    Lines lines, const Lookup& lookup);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_JSON_REPORT_H_
