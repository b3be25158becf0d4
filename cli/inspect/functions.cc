#include "cli/inspect/functions.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "symbolize/names/demangler.h"
#include "symbolize/place.h"

namespace unspool::cli {
namespace {

// The first of `ranges` that ends after `address`, or an empty one at the top.
AddressRange NextOf(const std::vector<AddressRange>& ranges, uint64_t address) {
  const auto next =
      std::ranges::upper_bound(ranges, address, {}, &AddressRange::end);
  return next != ranges.end() ? *next : AddressRange{UINT64_MAX, UINT64_MAX};
}

}  // namespace

std::string Function::Title() const {
  return symbol.empty() ? absl::StrFormat("0x%x", code.start)
                        : symbolize::Demangled(std::string(symbol));
}

std::vector<Function> ListFunctions(const Binary& binary,
                                    const DeclaredRules& rules) {
  // Names can share their bytes, so a small file could list gigabytes of them.
  constexpr size_t kMaxNameSize = 4096;
  const std::vector<AddressRange> named = binary.symbols().Extents();
  std::vector<Function> functions;
  for (AddressRange rest : binary.code()) {
    while (!rest.empty()) {
      const AddressRange symbol = NextOf(named, rest.start);
      const AddressRange fde = NextOf(rules.fdes(), rest.start);
      const bool is_named = symbol.Contains(rest.start);
      const uint64_t end =
          is_named ? symbol.end
                   : std::min(symbol.start,
                              fde.Contains(rest.start) ? fde.end : fde.start);
      functions.push_back({{rest.start, std::min(end, rest.end)},
                           is_named ? binary.symbols()
                                          .Find(symbol.start, "")
                                          .name.substr(0, kMaxNameSize)
                                    : ""});
      rest.start = end;
    }
  }
  return functions;
}

const Function* FunctionAt(const std::vector<Function>& functions,
                           uint64_t address) {
  const auto found = std::ranges::upper_bound(
      functions, address, {},
      [](const Function& function) { return function.code.end; });
  return found != functions.end() && found->code.Contains(address) ? &*found
                                                                   : nullptr;
}

}  // namespace unspool::cli
