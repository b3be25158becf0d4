// What unspool inspect and unspool check print, as text and as JSON.
#ifndef UNSPOOL_CLI_INSPECT_REPORTS_H_
#define UNSPOOL_CLI_INSPECT_REPORTS_H_

#include <nlohmann/json.hpp>
#include <string>

#include "cli/inspect/functions.h"

namespace unspool::cli {

struct Subject {
  explicit Subject(Binary& opened)
      : binary(opened),
        rules(opened),
        functions(ListFunctions(opened, rules)) {}

  Binary& binary;
  DeclaredRules rules;
  std::vector<Function> functions;
  profile::FunctionFilter filter;
};

struct FileReport {
  nlohmann::ordered_json json;
  // Safe for a terminal.
  std::string text;
  bool has_faults = false;
};

FileReport ReportCoverage(const Subject& subject);

// `place` is a function's name or a hexadecimal address.
absl::StatusOr<FileReport> ReportRulesAt(const Subject& subject,
                                         const std::string& place);

absl::StatusOr<FileReport> ReportDisagreements(const Subject& subject);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INSPECT_REPORTS_H_
