#include "profile/calls/function_filter.h"

#include <algorithm>

namespace unspool::profile {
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

bool MatchesAny(const Patterns& patterns, const std::string& title,
                std::string_view symbol) {
  return std::ranges::any_of(patterns, [&](const auto& pattern) {
    return regexec(pattern.get(), title.c_str(), 0, nullptr, 0) == 0 ||
           (!symbol.empty() &&
            regexec(pattern.get(), std::string(symbol).c_str(), 0, nullptr,
                    0) == 0);
  });
}

}  // namespace

absl::StatusOr<FunctionFilter> FunctionFilter::Make(
    const std::vector<std::string>& included,
    const std::vector<std::string>& excluded) {
  FunctionFilter filter;
  absl::Status status = Compile(included, "--include", &filter.included_);
  status.Update(Compile(excluded, "--exclude", &filter.excluded_));
  if (!status.ok()) return status;
  return filter;
}

FunctionFilter::Verdict FunctionFilter::Judge(const std::string& title,
                                              std::string_view symbol) const {
  if (!included_.empty() && !MatchesAny(included_, title, symbol))
    return kUnmatched;
  return Excludes(title, symbol) ? kExcluded : kIncluded;
}

bool FunctionFilter::Excludes(const std::string& title,
                              std::string_view symbol) const {
  return MatchesAny(excluded_, title, symbol);
}

}  // namespace unspool::profile
