// Compares the rules of one FDE with what its instructions do.
#ifndef UNSPOOL_CLI_INSPECT_CFI_CHECK_H_
#define UNSPOOL_CLI_INSPECT_CFI_CHECK_H_

#include <string>
#include <vector>

#include "cli/inspect/declared_rules.h"

namespace unspool::cli {

struct Disagreement {
  // The first instruction of a run at which a rule is wrong.
  uint64_t address;
  // The instructions that lead there, oldest first.
  std::vector<uint64_t> path;
  // "CFA", or a register.
  std::string subject;
  std::string declared;
  std::string computed;
};

struct CheckResult {
  // These count instructions, less padding.
  uint64_t agree = 0;
  uint64_t disagree = 0;
  uint64_t undecided = 0;
  std::vector<Disagreement> disagreements;
};

// Adds to `result`. Takes time in proportion to the size of `fde`.
void CheckFde(Binary& binary, const DeclaredRules& rules, AddressRange fde,
              CheckResult* result);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INSPECT_CFI_CHECK_H_
