// Divides a file's code into functions, and chooses among them.
#ifndef UNSPOOL_CLI_INSPECT_FUNCTIONS_H_
#define UNSPOOL_CLI_INSPECT_FUNCTIONS_H_

#include <regex.h>

#include <memory>
#include <string>
#include <vector>

#include "cli/inspect/declared_rules.h"

namespace unspool::cli {

struct Function {
  // For people. One with no symbol goes by its address.
  std::string Title() const;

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

class FunctionFilter {
 public:
  // The patterns are POSIX extended regular expressions.
  static absl::StatusOr<FunctionFilter> Make(
      const std::vector<std::string>& included,
      const std::vector<std::string>& excluded);

  // A pattern may match any part of the title or of the symbol.
  bool Accepts(const Function& function) const;

 private:
  std::vector<std::shared_ptr<regex_t>> included_;
  std::vector<std::shared_ptr<regex_t>> excluded_;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INSPECT_FUNCTIONS_H_
