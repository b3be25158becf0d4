// Lists a report's modules, and says where each of its addresses lies.
// Signal-safe.
#ifndef UNSPOOL_CRASH_MODULES_H_
#define UNSPOOL_CRASH_MODULES_H_

#include <span>
#include <string_view>

#include "crash/draft.h"

namespace unspool::crash {

// Gives every frame its Code, as yet with no module and no name.
void CollectCodes(Draft& draft);

// Lists the loaded modules, and gives each Code its own.
void FindModules(Draft& draft);

// Calls visit(codes) for those of each module.
template <typename Visitor>
void ForEachModuleInUse(std::span<Code> codes, Visitor visit) {
  while (!codes.empty()) {
    size_t count = 1;
    while (count < codes.size() && codes[count].module == codes[0].module)
      ++count;
    if (codes[0].module != nullptr) visit(codes.first(count));
    codes = codes.subspan(count);
  }
}

// Where the file of the module that holds `code` may be: two paths, each empty
// or followed by a NUL. They are right, or else its build ID shows them wrong.
struct ModulePaths {
  ModulePaths(const Code& code, Arena& arena);

  std::string_view first;
  std::string_view second;
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_MODULES_H_
