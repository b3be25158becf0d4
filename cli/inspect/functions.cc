#include "cli/inspect/functions.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "symbolize/names/demangler.h"
#include "symbolize/place.h"

namespace unspool::cli {
namespace {

using Patterns = std::vector<std::shared_ptr<regex_t>>;

absl::Status Compile(const std::vector<std::string>& texts,
                     const std::string& option, Patterns* patterns) {
  for (const std::string& text : texts) {
    auto pattern = std::make_unique<regex_t>();
    if (const int error =
            regcomp(pattern.get(), text.c_str(), REG_EXTENDED | REG_NOSUB)) {
      char reason[128];
      regerror(error, pattern.get(), reason, sizeof reason);
      return absl::InvalidArgumentError(
          option + " '" + text + "' is not a regular expression: " + reason);
    }
    patterns->emplace_back(pattern.release(), [](regex_t* compiled) {
      regfree(compiled);
      delete compiled;
    });
  }
  return absl::OkStatus();
}

bool MatchesAny(const Patterns& patterns, const Function& function) {
  return std::ranges::any_of(patterns, [&](const auto& pattern) {
    return regexec(pattern.get(), function.Title().c_str(), 0, nullptr, 0) ==
               0 ||
           (!function.symbol.empty() &&
            regexec(pattern.get(), std::string(function.symbol).c_str(), 0,
                    nullptr, 0) == 0);
  });
}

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

absl::StatusOr<FunctionFilter> FunctionFilter::Make(
    const std::vector<std::string>& included,
    const std::vector<std::string>& excluded) {
  FunctionFilter filter;
  absl::Status status = Compile(included, "--include", &filter.included_);
  status.Update(Compile(excluded, "--exclude", &filter.excluded_));
  if (!status.ok()) return status;
  return filter;
}

bool FunctionFilter::Accepts(const Function& function) const {
  return (included_.empty() || MatchesAny(included_, function)) &&
         !MatchesAny(excluded_, function);
}

}  // namespace unspool::cli
