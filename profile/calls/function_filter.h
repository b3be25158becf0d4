// Chooses functions as --include and --exclude say.
#ifndef UNSPOOL_PROFILE_CALLS_FUNCTION_FILTER_H_
#define UNSPOOL_PROFILE_CALLS_FUNCTION_FILTER_H_

#include <regex.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace unspool::profile {

class FunctionFilter {
 public:
  enum Verdict : uint8_t { kUnmatched, kIncluded, kExcluded };

  // The patterns are POSIX extended regular expressions. With none to include,
  // all functions are.
  static absl::StatusOr<FunctionFilter> Make(
      const std::vector<std::string>& included,
      const std::vector<std::string>& excluded);

  bool has_patterns() const { return !included_.empty() || !excluded_.empty(); }

  // A pattern may match any part of the title or of the symbol.
  Verdict Judge(const std::string& title, std::string_view symbol) const;
  bool Excludes(const std::string& title, std::string_view symbol) const;

 private:
  std::vector<std::shared_ptr<regex_t>> included_;
  std::vector<std::shared_ptr<regex_t>> excluded_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_CALLS_FUNCTION_FILTER_H_
