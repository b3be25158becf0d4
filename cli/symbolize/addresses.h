// unspool symbolize -e: names addresses, and prints as addr2line does.
#ifndef UNSPOOL_CLI_SYMBOLIZE_ADDRESSES_H_
#define UNSPOOL_CLI_SYMBOLIZE_ADDRESSES_H_

#include <string>
#include <vector>

#include "cli/symbolize/isolated_symbolizer.h"

namespace unspool::cli {

struct AddressStyle {
  bool addresses = false;
  bool functions = false;
  bool inlines = false;
  bool demangle = false;
  bool pretty = false;
  bool basenames = false;
};

// Reads standard input if `words` is empty. Returns the exit status.
int PrintAddresses(const std::string& path,
                   const std::vector<std::string>& words,
                   const AddressStyle& style, IsolatedSymbolizer& symbolizer);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_ADDRESSES_H_
