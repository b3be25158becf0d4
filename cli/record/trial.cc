#include "cli/record/trial.h"

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/os/own_action.h"
#include "profile/inside/seccomp.h"
#include "profile/inside/trigger.h"

namespace unspool::cli {
namespace {

using profile::kSampleSignal;

constexpr uint64_t kPeriodNs = 250000;
constexpr size_t kSampleCount = 15;
constexpr int64_t kLimitNs = 50000000;
constexpr uint32_t kUsualCostNs = 10000;

profile::Config clock_config;
profile::Trigger trigger;
std::atomic<int> signal_count = 0;

void CountSignal(int /*signal*/, siginfo_t* /*info*/, void* /*context*/) {
  if (trigger.BeginSample()) trigger.EndSample(kPeriodNs);
  ++signal_count;
}

// A loop that only reads the clock sees each sample as a gap.
uint32_t MeasureGaps() {
  std::vector<uint32_t> gaps;
  gaps.reserve(kSampleCount);
  const int64_t start = FastNanoseconds();
  // A signal may come on either side of a reading.
  int64_t earlier = start;
  int64_t last = start;
  for (int seen = signal_count;
       gaps.size() < kSampleCount && last - start < kLimitNs;) {
    const int count = signal_count;
    const int64_t now = FastNanoseconds();
    if (count != std::exchange(seen, count)) gaps.push_back(now - earlier);
    earlier = std::exchange(last, now);
  }
  if (gaps.empty()) return kUsualCostNs;
  std::ranges::sort(gaps);
  return gaps[gaps.size() / 2];
}

}  // namespace

Trial TryEvent(const profile::Config& config) {
  const Action previous = ActionOf(kSampleSignal);
  SetAction(kSampleSignal, OwnAction(CountSignal));
  const SignalMask mask = SetMask(kAllSignals);
  profile::AssumeAllowance(profile::TrySeccompFilters());
  Trial trial = {
      trigger.Start(config, static_cast<profile::Source>(config.source),
                    ThreadId(), config.period_ns, config.period_ns),
      kUsualCostNs};
  trigger.Stop();
  // Other events come by the same way, but not when they are wanted.
  clock_config = {.perf_type = PERF_TYPE_SOFTWARE,
                  .perf_config = PERF_COUNT_SW_TASK_CLOCK};
  const bool uses_perf =
      trial.error == 0 && config.source == profile::kPerfEvent;
  if (trigger.Start(clock_config,
                    uses_perf ? profile::kPerfEvent : profile::kWallTimer,
                    ThreadId(), kPeriodNs, kPeriodNs) == 0) {
    SetMask(~MaskOf(kSampleSignal));
    trial.kernel_cost_ns = MeasureGaps();
    trigger.Stop();
  }
  // Ignoring a signal drops those that are pending.
  SetAction(kSampleSignal, Action::Ignoring());
  SetAction(kSampleSignal, previous);
  SetMask(mask);
  return trial;
}

}  // namespace unspool::cli
