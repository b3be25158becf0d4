// What only the recording knows.
#ifndef UNSPOOL_PROFILE_COLLECT_STATISTICS_H_
#define UNSPOOL_PROFILE_COLLECT_STATISTICS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "profile/collect/coverage.h"
#include "profile/inside/ring.h"

namespace unspool::profile {

struct Statistics {
  // For a profile of several processes.
  Statistics& operator+=(const Statistics& other);
  // Notes on what was lost.
  std::vector<std::string> DescribeLosses() const;

  uint64_t lost_samples = 0;
  uint64_t missed_threads = 0;
  // Those that ended before the outside sampler had taken a sample.
  uint64_t short_threads = 0;
  uint64_t timer_threads = 0;
  bool was_ring_damaged = false;
  // For a heap profile.
  Ring::Abandonment abandonment = Ring::kNone;
  bool has_process_ended = true;
  // Of the samples that have a guessed frame.
  uint64_t guessed_weight = 0;
  // These count samples.
  uint64_t shortened = 0;
  uint64_t compared_addresses = 0;
  uint64_t agreeing_addresses = 0;
  // By the nanoseconds that the handler took, to eight binary digits.
  std::map<uint64_t, uint64_t> costs;
  Coverage coverage;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_STATISTICS_H_
