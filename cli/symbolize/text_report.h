// Completes a crash report in text. Only the lines of frames change, and they
// keep what a log has put before them.
#ifndef UNSPOOL_CLI_SYMBOLIZE_TEXT_REPORT_H_
#define UNSPOOL_CLI_SYMBOLIZE_TEXT_REPORT_H_

#include <optional>

#include "absl/status/statusor.h"
#include "cli/symbolize/report_lookup.h"

namespace unspool::cli {

// Empty unless a report starts at the first line.
std::optional<absl::StatusOr<Completed>> CompleteTextReport(
    Lines lines, const Lookup& lookup);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_TEXT_REPORT_H_
