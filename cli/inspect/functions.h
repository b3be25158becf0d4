// Divides a file's code into functions, and chooses among them.
#ifndef UNSPOOL_CLI_INSPECT_FUNCTIONS_H_
#define UNSPOOL_CLI_INSPECT_FUNCTIONS_H_

#include <string>
#include <vector>

#include "cli/inspect/declared_rules.h"
#include "profile/calls/function_filter.h"

namespace unspool::cli {

struct Function {
  // For people. One with no symbol goes by its address.
  std::string Title() const;

  bool IsChosenBy(const profile::FunctionFilter& filter) const {
    return !filter.has_patterns() ||
           filter.Judge(Title(), symbol) == profile::FunctionFilter::kIncluded;
  }

  AddressRange code;
  // As the linker knows it. Empty if no symbol covers the code.
  std::string_view symbol;
};

// Sorted and disjoint, and together all of the code. Symbols say where each
// ends, or else FDEs do.
std::vector<Function> ListFunctions(const Binary& binary,
                                    const DeclaredRules& rules);

// Null if the address is not in code.
const Function* FunctionAt(const std::vector<Function>& functions,
                           uint64_t address);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INSPECT_FUNCTIONS_H_
