// unspool symbolize REPORT: adds names and lines to the reports in a file, and
// passes all else through.
#ifndef UNSPOOL_CLI_SYMBOLIZE_SAVED_REPORT_H_
#define UNSPOOL_CLI_SYMBOLIZE_SAVED_REPORT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cli/symbolize/report_lookup.h"

namespace unspool::cli {

struct Completion {
  std::string text;
  int report_count = 0;
  // What is wrong with reports that were left as they are.
  std::vector<std::string> errors = {};
};

Completion CompleteReports(std::string_view log, const Lookup& lookup);

// `path` is "-" for standard input. Returns the exit status.
int CompleteSavedReport(const std::string& path,
                        IsolatedSymbolizer& symbolizer);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_SAVED_REPORT_H_
