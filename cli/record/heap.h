// What is particular to `unspool record -e heap`.
#ifndef UNSPOOL_CLI_RECORD_HEAP_H_
#define UNSPOOL_CLI_RECORD_HEAP_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cli/launch.h"
#include "cli/record/plan.h"

namespace unspool::cli {

class HeapOptions {
 public:
  void AddTo(Usage& usage);
  bool has_any() const {
    return interval_ != kUnset || !value_.empty() || !dump_signal_.empty();
  }

  absl::StatusOr<Plan> Complete(Plan plan, const SamplerWish& wish) const;

 private:
  static constexpr int64_t kUnset = INT64_MIN;

  int64_t interval_ = kUnset;
  std::string value_;
  std::string dump_signal_;
};

void PrepareHeapLaunch(const Plan& plan, Launch& launch);

// Notes on the ways in which the program gets past the hooks. `is_hidden` is
// the recorder's word that malloc itself does.
std::vector<std::string> DescribeUnseenAllocators(const std::string& program,
                                                  bool is_hidden);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_HEAP_H_
