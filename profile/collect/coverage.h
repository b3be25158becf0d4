// The CPU time that a process really used, and the parts of it that are known
// to have gone unsampled.
#ifndef UNSPOOL_PROFILE_COLLECT_COVERAGE_H_
#define UNSPOOL_PROFILE_COLLECT_COVERAGE_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "remote/proc/cpu_time.h"

namespace unspool::profile {

// Time in which threads or processes ran without samples, for one reason.
struct Gap {
  static constexpr size_t kMaxNames = 1000;

  remote::CpuTime time;
  // Such as "'worker' (4711)". Empty if it is the whole process.
  std::set<std::string> names = {};
};

class Gaps {
 public:
  // `reason` is whole sentences, or empty if there is no evidence for any.
  void Add(const std::string& reason, const std::string& name,
           remote::CpuTime time) {
    constexpr size_t kMaxReasons = 256;
    if (time.total_ns() == 0) return;
    const bool has_room =
        by_reason_.size() < kMaxReasons || by_reason_.contains(reason);
    Gap& gap = by_reason_[has_room ? reason : ""];
    gap.time += time;
    if (!name.empty() && gap.names.size() < Gap::kMaxNames)
      gap.names.insert(name);
  }

  void Add(const Gaps& others) {
    for (const auto& [reason, gap] : others.by_reason_) {
      Add(reason, "", gap.time);
      const auto kept = by_reason_.find(reason);
      if (kept != by_reason_.end() &&
          kept->second.names.size() + gap.names.size() <= Gap::kMaxNames)
        kept->second.names.insert(gap.names.begin(), gap.names.end());
    }
  }

  const std::map<std::string, Gap>& by_reason() const { return by_reason_; }

 private:
  std::map<std::string, Gap> by_reason_;
};

struct Coverage {
  remote::CpuTime used;
  // The process went some time after it was last looked at.
  bool is_lower_bound = false;
  Gaps gaps = {};
  // The number of threads that the sampler gave up on, by its reason. They may
  // have been too short to be seen from outside.
  std::map<std::string, uint64_t> abandoned_threads = {};
};

// For all the descendants of the main process.
struct ChildCoverage {
  remote::CpuTime used;
  // Of those that have a profile, which accounts for their time itself.
  remote::CpuTime profiled;
  // Of the others, as far as they were seen.
  uint64_t unsampled_count = 0;
  // As in Statistics, for the whole tree.
  uint64_t short_threads = 0;
  Gaps gaps = {};
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_COVERAGE_H_
