// How much of a file's code is unwound by which method.
#ifndef UNSPOOL_CLI_INSPECT_COVERAGE_H_
#define UNSPOOL_CLI_INSPECT_COVERAGE_H_

#include <array>
#include <vector>

#include "cli/inspect/functions.h"
#include "cli/inspect/listing.h"

namespace unspool::cli {

struct Coverage {
  struct Uncovered {
    // Starts at its first instruction with no CFI.
    Function function;
    uint64_t bytes = 0;
    // A few of its instructions, and at how many the analysis finds a rule.
    int tried = 0;
    int solved = 0;
  };

  uint64_t function_count = 0;
  // By Method. Padding that no CFI covers is left out.
  std::array<uint64_t, kMethodCount> bytes = {};
  std::vector<Uncovered> without_cfi;
};

Coverage MeasureCoverage(Binary& binary, const DeclaredRules& rules,
                         const std::vector<Function>& functions,
                         const profile::FunctionFilter& filter);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INSPECT_COVERAGE_H_
