// Chooses a thread's sampling period from what its samples cost. Signal-safe.
#ifndef UNSPOOL_PROFILE_INSIDE_PACER_H_
#define UNSPOOL_PROFILE_INSIDE_PACER_H_

#include <algorithm>
#include <cstdint>

#include "profile/inside/config.h"

namespace unspool::profile {

// `sampled_ns` is the time that the process's samples stand for so far. No
// period is more than a small share of it, whatever that costs: a few heavy
// samples would make a short profile meaningless.
class Pacer {
 public:
  static constexpr uint64_t kMinSamplesInProfile = 100;

  Pacer() = default;
  Pacer(const Config& config, uint64_t sampled_ns)
      : period_ns_(std::min(AffordablePeriod(config, 0),
                            LongestPeriod(config, sampled_ns))) {}

  uint64_t period_ns() const { return period_ns_; }

  void Add(const Config& config, uint64_t handler_ns, uint64_t sampled_ns) {
    // The first capture fills caches, and says nothing of the next.
    if (++count_ == 1) return;
    const uint64_t window = std::min(count_ - 1, kWindow);
    mean_cost_ns_ = (mean_cost_ns_ * (window - 1) + handler_ns) / window;
    // A change has a cost of its own, so there is some slack, on the safe side.
    if (count_ < changed_at_ + kMinSamplesBetweenChanges) return;
    const uint64_t wanted = AffordablePeriod(config, mean_cost_ns_);
    const uint64_t longer =
        std::min(wanted + wanted / 8, LongestPeriod(config, sampled_ns));
    if (wanted > period_ns_ && longer >= period_ns_ + period_ns_ / 8) {
      Change(longer);
    } else if (wanted < period_ns_ - period_ns_ / 4 ||
               (wanted == config.period_ns && wanted != period_ns_)) {
      Change(wanted);
    }
  }

 private:
  static constexpr uint64_t kMillion = 1000000;
  static constexpr uint64_t kLongestPeriodNs = 1000 * kMillion;
  // The mean follows about so many samples.
  static constexpr uint64_t kWindow = 16;
  static constexpr uint64_t kMinSamplesBetweenChanges = 8;

  static uint64_t AffordablePeriod(const Config& config, uint64_t handler_ns) {
    return std::max<uint64_t>(config.period_ns,
                              (handler_ns + config.kernel_cost_ns) * kMillion /
                                  config.max_overhead_ppm);
  }

  static uint64_t LongestPeriod(const Config& config, uint64_t sampled_ns) {
    return std::max<uint64_t>(
        config.period_ns,
        std::min(sampled_ns / kMinSamplesInProfile, kLongestPeriodNs));
  }

  void Change(uint64_t period_ns) {
    period_ns_ = period_ns;
    changed_at_ = count_;
  }

  uint64_t period_ns_ = 0;
  uint64_t mean_cost_ns_ = 0;
  uint64_t count_ = 0;
  uint64_t changed_at_ = 0;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_PACER_H_
