// Chooses a thread's sampling period from what its samples cost. Signal-safe.
#ifndef UNSPOOL_PROFILE_SAMPLER_PACER_H_
#define UNSPOOL_PROFILE_SAMPLER_PACER_H_

#include <algorithm>
#include <cstdint>

#include "profile/sampler/config.h"

namespace unspool::profile {

class Pacer {
 public:
  Pacer() = default;
  explicit Pacer(const Config& config) : period_ns_(PeriodFor(config, 0)) {}

  uint64_t period_ns() const { return period_ns_; }

  void Add(const Config& config, uint64_t handler_ns) {
    // The first capture fills caches, and says nothing of the next.
    if (is_first_) {
      is_first_ = false;
      return;
    }
    cost_ns_ += handler_ns;
    ++count_;
    // Soon enough to cut a surge short, late enough to see a mean.
    const uint64_t allowance_ns =
        kWindowNs * config.max_overhead_ppm / kMillion;
    if (count_ < kMinSamples ||
        (count_ * period_ns_ < kWindowNs && cost_ns_ < allowance_ns))
      return;
    const uint64_t wanted = PeriodFor(config, cost_ns_ / count_);
    // A change has a cost of its own, so there is some slack, on the safe side.
    if (wanted > period_ns_) {
      period_ns_ = std::min(wanted + wanted / 8, kLongestPeriodNs);
    } else if (wanted < period_ns_ - period_ns_ / 4 ||
               wanted == config.period_ns) {
      period_ns_ = wanted;
    }
    cost_ns_ = count_ = 0;
  }

 private:
  static constexpr uint64_t kMillion = 1000000;
  static constexpr uint64_t kWindowNs = 100 * kMillion;
  static constexpr uint64_t kLongestPeriodNs = 1000 * kMillion;
  static constexpr uint64_t kMinSamples = 3;

  static uint64_t PeriodFor(const Config& config, uint64_t handler_ns) {
    const uint64_t affordable = (handler_ns + config.kernel_cost_ns) *
                                kMillion / config.max_overhead_ppm;
    return std::max<uint64_t>(config.period_ns,
                              std::min(affordable, kLongestPeriodNs));
  }

  uint64_t period_ns_ = 0;
  uint64_t cost_ns_ = 0;
  uint64_t count_ = 0;
  bool is_first_ = true;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_SAMPLER_PACER_H_
