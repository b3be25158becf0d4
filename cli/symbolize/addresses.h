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
  // One of addr2line's styles, or empty.
  std::string demangle;
  bool pretty = false;
  bool basenames = false;
};

// `section` may be empty. Reads standard input if `words` is. Returns the exit
// status.
int PrintAddresses(const std::string& path, const std::string& section,
                   const std::vector<std::string>& words,
                   const AddressStyle& style, IsolatedSymbolizer& symbolizer);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_ADDRESSES_H_
