#include "profile/collect/missing_time.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace unspool::profile {
namespace {

// Times are in nanoseconds here, and floating, since the program can forge
// weights and costs that would overflow.

// The longest tick of any kernel, and the unit of /proc.
constexpr double kTickNs = 10e6;
// Less than this is not worth a note, even if the cause is known.
constexpr double kLeastNs = 3 * kTickNs;
constexpr double kLeastShare = 0.02;
// Every program spends a little in the kernel, and on being sampled.
constexpr double kLeastRoutineShare = 0.05;
// With no cause to show for it, it takes more.
constexpr double kLeastUnexplainedNs = 5 * kTickNs;
constexpr double kLeastUnexplainedShare = 0.1;
constexpr size_t kMaxReasonsShown = 5;

constexpr char kUnknownCause[] = "The cause is unknown.";

double Real(int64_t value) { return static_cast<double>(value); }

// Whether weights are CPU time, and so can be compared with it.
bool CountsCpuTime(const Config& config) {
  return config.counts_time != 0 && config.source != kWallTimer;
}

std::string Duration(double nanoseconds) {
  Profile timed;
  timed.unit = "nanoseconds";
  return timed.Amount(static_cast<uint64_t>(nanoseconds));
}

// "310.0 ms of CPU time (48%)"
std::string Part(double part, double whole) {
  return absl::StrFormat("%s of CPU time (%.0f%%)", Duration(part),
                         100 * part / whole);
}

bool IsNotable(double part, double whole, double least_share) {
  return part >= kLeastNs && part >= least_share * whole;
}

// Both the kernel's division into user and system time and the samples of user
// code are draws from the same mix. Returns three standard deviations.
double NoiseOf(remote::CpuTime time, double period) {
  if (time.total_ns() == 0) return 0;
  return 3 * std::sqrt((kTickNs + period) * Real(time.user_ns) *
                       Real(time.system_ns) / Real(time.total_ns()));
}

bool IsBeyondNoise(double part, double whole, double noise) {
  return part >= kLeastUnexplainedNs + noise &&
         part >= kLeastUnexplainedShare * whole;
}

struct Noun {
  const char* one;
  const char* many;
};
constexpr Noun kThreads = {"thread", "threads"};
constexpr Noun kChildren = {"child process", "child processes"};

// " in the thread 'worker' (4711)"
std::string Whereabouts(const Gap& gap, Noun noun) {
  if (gap.names.empty()) return "";
  if (gap.names.size() == 1)
    return absl::StrCat(" in the ", noun.one, " ", *gap.names.begin());
  return absl::StrCat(" in ", gap.names.size(),
                      gap.names.size() == Gap::kMaxNames ? " or more " : " ",
                      noun.many, ", such as ", *gap.names.begin());
}

// Adds notes on the gaps that have a reason, the largest first. Together they
// claim at most `missing`, and the rest of that is returned.
template <typename Measure>
double Explain(const Gaps& gaps, Measure measure, Noun noun, double missing,
               double whole, std::vector<std::string>& notes) {
  std::multimap<double, std::pair<std::string, const Gap*>, std::greater<>>
      largest;
  for (const auto& [reason, gap] : gaps.by_reason()) {
    if (!reason.empty())
      largest.emplace(measure(gap.time), std::pair(reason, &gap));
  }
  size_t shown = 0;
  double others = 0;
  for (const auto& [claimed, entry] : largest) {
    const double time = std::min(claimed, missing);
    missing -= time;
    if (shown == kMaxReasonsShown || !IsNotable(time, whole, kLeastShare)) {
      others += time;
      continue;
    }
    ++shown;
    notes.push_back(absl::StrCat(Part(time, whole), " was not sampled",
                                 Whereabouts(*entry.second, noun), ". ",
                                 entry.first));
  }
  if (IsNotable(others, whole, kLeastUnexplainedShare)) {
    notes.push_back(absl::StrCat(
        Part(others, whole), " was not sampled, for many small causes. One: ",
        std::next(largest.begin(), static_cast<ptrdiff_t>(shown))
            ->second.first));
  }
  return missing;
}

// Where most of `missing` was, if that was seen.
std::string WhereaboutsOfUnexplained(const Gaps& gaps, Noun noun,
                                     double missing) {
  const auto gap = gaps.by_reason().find("");
  if (gap == gaps.by_reason().end() || gap->second.names.empty() ||
      Real(gap->second.time.total_ns()) < missing / 2)
    return "";
  return ", most of it" + Whereabouts(gap->second, noun);
}

std::string DescribeAbandoned(const Coverage& coverage) {
  std::string text;
  for (const auto& [reason, count] : coverage.abandoned_threads) {
    absl::StrAppend(&text, text.empty() ? "" : " ", "The sampler gave up on ",
                    count, " ", count == 1 ? kThreads.one : kThreads.many, ". ",
                    reason);
  }
  return text;
}

// Empty if there are too few of them to matter.
std::string DescribeShortThreads(uint64_t count, const Config& config) {
  if (static_cast<double>(count) * config.period_ns < kLeastUnexplainedNs)
    return "";
  return absl::StrCat(count,
                      " threads or processes ended with no sample. From "
                      "outside, the first comes only after ",
                      Duration(config.period_ns),
                      " of CPU time. Raise -F, or use the inside sampler.");
}

// What is known to have cost samples, though not how many.
std::string Suspects(const Statistics& statistics, const Config& config) {
  if (statistics.lost_samples != 0 || statistics.was_ring_damaged)
    return "Samples were lost.";
  if (std::string text = DescribeShortThreads(statistics.short_threads, config);
      !text.empty())
    return text;
  const std::string abandoned = DescribeAbandoned(statistics.coverage);
  return abandoned.empty() ? kUnknownCause : abandoned;
}

double CostOfSampling(const Profile& profile, const Statistics& statistics,
                      const Config& config) {
  double cost =
      static_cast<double>(profile.TotalCount()) * config.kernel_cost_ns;
  for (const auto& [each, times] : statistics.costs)
    cost += static_cast<double>(each) * static_cast<double>(times);
  return cost;
}

void DescribeCost(double cost, double total, const Config& config,
                  std::vector<std::string>& notes) {
  // The limit is held on average, and the first samples are cold.
  constexpr double kTolerance = 1.25;
  const double limit = config.max_overhead_ppm / 1e6;
  const bool is_over = cost > kTolerance * limit * total + kTickNs / 2;
  if (!is_over && !IsNotable(cost, total, kLeastRoutineShare)) return;
  notes.push_back(absl::StrFormat(
      "Sampling itself took %s of CPU time (%.1f%%), which is not in the "
      "profile.%s",
      Duration(cost), 100 * cost / total,
      is_over ? absl::StrFormat(" That is over the --max-overhead of %g%%.",
                                100 * limit)
              : ""));
}

}  // namespace

std::string DescribeUse(const Coverage& coverage) {
  const remote::CpuTime used = coverage.used;
  if (coverage.is_lower_bound && used.total_ns() == 0)
    return "an unknown amount of CPU time";
  return absl::StrCat(coverage.is_lower_bound ? "at least " : "",
                      Duration(Real(used.total_ns())),
                      " of CPU time: ", Duration(Real(used.user_ns)),
                      " user and ", Duration(Real(used.system_ns)), " system");
}

remote::CpuTime AccountedTime(const Profile& profile,
                              const Statistics& statistics,
                              const Config& config) {
  // A year, so that sums of forged weights do not overflow.
  constexpr double kMostNs = 3e16;
  remote::CpuTime time = statistics.coverage.used;
  if (!CountsCpuTime(config)) return time;
  const auto sampled = static_cast<int64_t>(
      std::min(kMostNs, static_cast<double>(profile.TotalWeight()) +
                            CostOfSampling(profile, statistics, config)));
  time.user_ns =
      std::max(time.user_ns,
               sampled - (config.source == kPerfEvent ? 0 : time.system_ns));
  return time;
}

std::vector<std::string> DescribeMissingTime(const Profile& profile,
                                             const Statistics& statistics,
                                             const Config& config) {
  const Coverage& coverage = statistics.coverage;
  const double total = Real(coverage.used.total_ns());
  const auto count = static_cast<double>(profile.TotalCount());
  const double weight =
      CountsCpuTime(config) ? static_cast<double>(profile.TotalWeight()) : 0;
  std::vector<std::string> notes;
  if (count == 0) {
    notes.push_back("There are no samples. The process used " +
                    DescribeUse(coverage) + ".");
  }

  // Each cause in turn takes its part of what is really missing.
  double missing = std::max(0.0, total - weight);
  const double cost =
      std::min(missing, CostOfSampling(profile, statistics, config));
  missing -= cost;
  DescribeCost(cost, total, config, notes);

  const bool lacks_kernel =
      CountsCpuTime(config) && config.source == kPerfEvent;
  const double kernel =
      lacks_kernel ? std::min(missing, Real(coverage.used.system_ns)) : 0;
  missing -= kernel;
  if (IsNotable(kernel, total, kLeastRoutineShare)) {
    notes.push_back(Part(kernel, total) +
                    " was spent in the kernel, which the cpu event does not "
                    "sample. Use --kernel or -e cpu-timer to include it.");
  }

  const auto measure = [&](remote::CpuTime time) {
    return Real(lacks_kernel ? time.user_ns : time.total_ns());
  };
  const size_t note_count = notes.size();
  missing = Explain(coverage.gaps, measure, kThreads, missing, total, notes);
  if (!CountsCpuTime(config)) {
    // There is no total to compare with.
    if (notes.size() == note_count && !coverage.abandoned_threads.empty())
      notes.push_back(DescribeAbandoned(coverage));
    if (std::string text =
            DescribeShortThreads(statistics.short_threads, config);
        !text.empty() && config.counts_time != 0)
      notes.push_back(std::move(text));
    return notes;
  }
  // Caps the period that counts as noise, so that a very low sampling rate does
  // not hide missing time.
  constexpr double kLongestFairPeriodNs = 25e6;
  const double period = std::max<double>(
      config.period_ns,
      count == 0 ? 0 : std::min(weight / count, kLongestFairPeriodNs));
  // A thread's last period may have no sample.
  const double noise =
      period + (lacks_kernel ? NoiseOf(coverage.used, period) : 0);
  if (IsBeyondNoise(missing, measure(coverage.used), noise)) {
    notes.push_back(
        absl::StrCat(Part(missing, total), " is missing from the profile",
                     WhereaboutsOfUnexplained(coverage.gaps, kThreads, missing),
                     ". ", Suspects(statistics, config)));
  }
  return notes;
}

std::vector<std::string> DescribeMissingChildren(const ChildCoverage& children,
                                                 remote::CpuTime used_by_parent,
                                                 const Config& config) {
  const double total =
      Real(children.used.total_ns() + used_by_parent.total_ns());
  const remote::CpuTime unprofiled = children.used.Since(children.profiled);
  std::vector<std::string> notes;
  const double missing = Explain(
      children.gaps, [](remote::CpuTime time) { return Real(time.total_ns()); },
      kChildren, Real(unprofiled.total_ns()), total, notes);
  if (!CountsCpuTime(config) ||
      !IsBeyondNoise(missing, total, config.period_ns))
    return notes;
  const double system = std::min(missing, Real(unprofiled.system_ns));
  const std::string too_short =
      DescribeShortThreads(children.short_threads, config);
  notes.push_back(absl::StrCat(
      Part(missing, total), " was used by child processes and is in no profile",
      WhereaboutsOfUnexplained(children.gaps, kChildren, missing), ". ",
      children.unsampled_count == 0
          ? ""
          : absl::StrCat("At least ", children.unsampled_count,
                         " of them had no samples. "),
      !too_short.empty() ? too_short
      : config.source == kPerfEvent && IsNotable(system, total, kLeastShare)
          ? "Up to " + Duration(system) +
                " of it was spent in the kernel, and any other cause is "
                "unknown."
          : kUnknownCause));
  return notes;
}

}  // namespace unspool::profile
