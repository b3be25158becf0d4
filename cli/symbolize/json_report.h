// Completes a crash report in JSON. Only the "symbols" of frames change.
#ifndef UNSPOOL_CLI_SYMBOLIZE_JSON_REPORT_H_
#define UNSPOOL_CLI_SYMBOLIZE_JSON_REPORT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/symbolize/report_lookup.h"

namespace unspool::cli {

// Offsets into a log.
struct JsonExtent {
  // The report's opening brace.
  size_t start;
  // A report that has not ended by here is cut short.
  size_t limit;
};

// The objects whose "format" is that of a report, in order. A tool may have put
// their keys in any order, and have spread them over lines.
std::vector<JsonExtent> FindJsonReports(std::string_view log);

// What stands for the first `size` bytes.
struct CompletedJson {
  std::string text;
  size_t size;
};

// `text` is a report's extent, and `prefix` what precedes it on its first line.
absl::StatusOr<CompletedJson> CompleteJsonReport(std::string_view text,
                                                 std::string_view prefix,
                                                 const Lookup& lookup);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_JSON_REPORT_H_
