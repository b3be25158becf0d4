#include "cli/record/plan.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/os/clock.h"
#include "cli/record/trial.h"
#include "profile/format/files.h"

namespace unspool::cli {
namespace {

using profile::Source;

constexpr int64_t kDefaultFrequency = 499;
constexpr int64_t kMaxFrequency = 10000;

struct Event {
  const char* name;
  const char* description;
  Source source;
  uint32_t type = 0;
  uint32_t config = 0;
  // What its profile counts, if that is time.
  const char* clock = nullptr;
  bool touches_memory = false;
};

constexpr uint32_t ReadMisses(uint32_t cache) {
  return cache | PERF_COUNT_HW_CACHE_OP_READ << 8 |
         PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
}

constexpr Event kEvents[] = {
    {"cpu", "CPU time in user code", profile::kPerfEvent, PERF_TYPE_SOFTWARE,
     PERF_COUNT_SW_TASK_CLOCK, "cpu"},
    {"cpu-timer", "CPU time with system calls, at the kernel's tick at most",
     profile::kCpuTimer, 0, 0, "cpu"},
    {"wall", "Time, with running and waiting told apart", profile::kWallTimer,
     0, 0, "wall"},
    // Counted when they are over. A signal at the start could make one retry
    // for ever.
    {"page-faults", "Page faults that need no I/O", profile::kPerfEvent,
     PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, nullptr, true},
    {"major-faults", "Page faults that do", profile::kPerfEvent,
     PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, nullptr, true},
    {"cycles", "CPU cycles", profile::kPerfEvent, PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_CPU_CYCLES},
    {"l1-misses", "Loads that miss the L1 data cache", profile::kPerfEvent,
     PERF_TYPE_HW_CACHE, ReadMisses(PERF_COUNT_HW_CACHE_L1D), nullptr, true},
    {"llc-misses", "Misses in the last-level cache", profile::kPerfEvent,
     PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, nullptr, true},
    {"dtlb-misses", "Loads that miss the data TLB", profile::kPerfEvent,
     PERF_TYPE_HW_CACHE, ReadMisses(PERF_COUNT_HW_CACHE_DTLB), nullptr, true},
    {"branch-misses", "Branches that were mispredicted", profile::kPerfEvent,
     PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
};

constexpr std::pair<const char*, const char*> kEventsWithoutRate[] = {
    {"heap", "Allocations: all, those that are live, and those at the peak"},
    {"calls", "Every call of the functions that --include matches"}};

std::string WhyNotCounted(const Event& event, int error) {
  const std::string start = absl::StrCat("cannot count ", event.name, ": ");
  if (event.source != profile::kPerfEvent) return start + std::strerror(error);
  if (error == EACCES || error == EPERM || error == ENOSYS) {
    return start +
           "perf_event_open is forbidden. It needs kernel.perf_event_paranoid "
           "at 2 or less, and no seccomp filter against it";
  }
  if (error == ENOENT || error == ENODEV || error == EOPNOTSUPP)
    return start +
           "this machine lacks that counter, as most virtual machines do";
  if (error == EINVAL)
    return start +
           "the kernel refuses it, or the rate is over "
           "kernel.perf_event_max_sample_rate";
  return start + std::strerror(error);
}

// Why it is to be the outside sampler, or "".
std::string ReasonForOutside(const Event& event, const SamplerWish& wish) {
  if (!wish.obstacle.empty()) return wish.obstacle;
  if (wish.has_kernel) return "--kernel was given";
  if (wish.name == "outside") return "--sampler says so";
  return wish.name.empty() && event.source == profile::kWallTimer
             ? "that wakes no waiting thread"
             : "";
}

absl::Status PlanOutside(const Event& event, bool has_kernel,
                         bool holds_overhead, Plan& plan) {
  // Roughly what it takes to copy a whole snapshot.
  constexpr uint64_t kCopyCostNs = 5000;
  if (event.source == profile::kCpuTimer)
    return absl::InvalidArgumentError(
        "cpu-timer needs the inside sampler. From outside, --kernel counts "
        "system time");
  profile::OutsideConfig outside = {
      .period_ns = plan.config.period_ns,
      .counts_time = event.clock != nullptr,
      .touches_memory = event.touches_memory,
      .has_waits = event.source == profile::kWallTimer};
  if (!outside.counts_time) {
    outside.perf_type = event.type;
    outside.perf_config = event.config;
  }
  // This trial survives a seccomp filter that kills.
  profile::Config alike = plan.config;
  alike.source = profile::kPerfEvent;
  alike.perf_type = outside.perf_type;
  alike.perf_config = outside.perf_config;
  const Trial trial = TryEvent(alike);
  Event counted = event;
  counted.source = profile::kPerfEvent;
  if (const int error =
          trial.error != 0 ? trial.error : profile::EventRings(outside).Try())
    return absl::UnimplementedError(WhyNotCounted(counted, error));
  outside.has_kernel = has_kernel;
  if (profile::EventRings(outside).Try() != 0) {
    return absl::UnimplementedError(
        "--kernel needs kernel.perf_event_paranoid at 1 or less, or "
        "CAP_PERFMON. Without it user code is still sampled, "
        "and -e cpu-timer counts system time under the calls that caused it");
  }
  if (holds_overhead)
    outside.period_ns =
        std::clamp<uint64_t>((trial.kernel_cost_ns + kCopyCostNs) * 1000000 /
                                 plan.config.max_overhead_ppm,
                             outside.period_ns, kSecond);
  if (outside.counts_time)
    plan.blank.period = plan.config.period_ns = outside.period_ns;
  // As that timer does, it counts system time.
  if (has_kernel && outside.counts_time && !outside.has_waits)
    plan.config.source = profile::kCpuTimer;
  plan.outside = outside;
  return absl::OkStatus();
}

}  // namespace

void RecordOptions::AddTo(Usage& usage) {
  usage.options.insert(
      usage.options.end(),
      {{"-o,--output", "FILE", &output_path_,
        "Ends in .pb.gz, .folded or .html (unspool.pb.gz)."},
       {"-e,--event", "EVENT", &event_, "What to sample (cpu)."},
       {"-F,--frequency", "HZ", &frequency_,
        "Samples a second in each thread (499)."},
       {"--max-overhead", "PERCENT", &max_overhead_percent_,
        "Lower the rate to hold this cost (1; with -F, 50)."}});
}

absl::StatusOr<Plan> RecordOptions::MakePlan(const SamplerWish& wish) const {
  const Event* event = std::ranges::find(
      kEvents, event_,
      [](const Event& known) { return std::string(known.name); });
  if (event == std::end(kEvents)) {
    for (const auto& [name, description] : kEventsWithoutRate) {
      if (event_ == name)
        return absl::InvalidArgumentError("the event '" + event_ +
                                          "' needs unspool record");
    }
    std::string message = "there is no event '" + event_ + "'; there are";
    for (const Event& known : kEvents)
      absl::StrAppend(&message, &known == kEvents ? " " : ", ", known.name);
    for (const auto& [name, description] : kEventsWithoutRate)
      absl::StrAppend(&message, ", ", name);
    return absl::InvalidArgumentError(message);
  }
  const int64_t frequency =
      frequency_ != kUnset ? frequency_ : kDefaultFrequency;
  if (frequency < 1 || frequency > kMaxFrequency)
    return absl::InvalidArgumentError(
        "the frequency must be from 1 to 10000 Hz");
  const double overhead = max_overhead_percent_ != static_cast<double>(kUnset)
                              ? max_overhead_percent_
                          : frequency_ != kUnset ? 50
                                                 : 1;
  if (!(overhead >= 0.01 && overhead <= 50))
    return absl::InvalidArgumentError(
        "the most overhead must be from 0.01 to 50 percent");
  if (absl::Status writable = profile::CheckOutputPath(output_path_);
      !writable.ok())
    return writable;

  Plan plan = {
      output_path_,
      {event->source, event->type, event->config, event->clock != nullptr,
       event->touches_memory, static_cast<uint32_t>(1000000000 / frequency),
       static_cast<uint32_t>(std::lround(overhead * 10000))},
      {.event = event->clock != nullptr ? event->clock : event->name}};
  if (event->clock != nullptr) {
    plan.blank.unit = "nanoseconds";
    plan.blank.period = plan.config.period_ns;
  }
  plan.sampler = "inside, by a library in the program";
  if (const std::string reason = ReasonForOutside(*event, wish);
      !reason.empty()) {
    if (wish.name == "inside")
      return absl::InvalidArgumentError(reason +
                                        ", which needs --sampler outside");
    absl::Status status =
        PlanOutside(*event, wish.has_kernel,
                    max_overhead_percent_ != static_cast<double>(kUnset), plan);
    if (status.ok()) {
      plan.sampler = "outside, since " + reason;
      return plan;
    }
    if (!wish.obstacle.empty())
      return absl::Status(
          status.code(),
          absl::StrCat(reason, ", which needs the outside sampler, but ",
                       status.message(),
                       event->clock != nullptr && !wish.has_kernel
                           ? ". The program can profile itself with "
                             "unspool_profile_start"
                           : ""));
    if (wish.has_kernel || !wish.name.empty()) return status;
    plan.sampler =
        absl::StrCat("inside, since the outside sampler ", status.message());
  }
  if (event->source == profile::kWallTimer) {
    plan.warning =
        "From inside, 'wall' signals threads that wait. Their sleeps may end "
        "early and "
        "their writes be cut short, and each idle thread costs CPU time beyond "
        "--max-overhead.";
    plan.blank.notes.push_back(plan.warning);
  }
  const Trial trial = TryEvent(plan.config);
  if (trial.error != 0 &&
      (event->source != profile::kPerfEvent || event->clock == nullptr)) {
    return absl::UnimplementedError(WhyNotCounted(*event, trial.error));
  }
  plan.config.kernel_cost_ns = trial.kernel_cost_ns;
  if (trial.error != 0) {
    plan.config.source = profile::kCpuTimer;
    plan.blank.notes.push_back(
        absl::StrCat("perf_event_open failed (", std::strerror(trial.error),
                     "), so POSIX timers were used. They fire at the kernel's "
                     "tick at most."));
  }
  return plan;
}

absl::StatusOr<Plan> RecordOptions::MakeBarePlan() const {
  if (frequency_ != kUnset ||
      max_overhead_percent_ != static_cast<double>(kUnset))
    return absl::InvalidArgumentError(
        "-F and --max-overhead cannot go with -e " + event_);
  if (absl::Status writable = profile::CheckOutputPath(output_path_);
      !writable.ok())
    return writable;
  return Plan{output_path_,
              {.counts_time = 0,
               .period_ns = kSecond / kDefaultFrequency,
               .max_overhead_ppm = 1000000},
              {.event = event_}};
}

absl::Status TryOutsideSampler(const char* event,
                               const profile::OutsideConfig& config) {
  // This trial survives a seccomp filter that kills.
  int error = TryEvent({.perf_type = PERF_TYPE_SOFTWARE,
                        .perf_config = PERF_COUNT_SW_TASK_CLOCK,
                        .period_ns = static_cast<uint32_t>(config.period_ns),
                        .max_overhead_ppm = 1000000})
                  .error;
  if (error == 0) error = profile::EventRings(config).Try();
  return error == 0 ? absl::OkStatus()
                    : absl::UnimplementedError(WhyNotCounted(
                          {event, "", profile::kPerfEvent}, error));
}

std::string ListOfEvents() {
  std::string list;
  for (const Event& event : kEvents)
    absl::StrAppendFormat(&list, "  %-15s%s\n", event.name, event.description);
  for (const auto& [name, description] : kEventsWithoutRate)
    absl::StrAppendFormat(&list, "  %-15s%s\n", name, description);
  return list;
}

}  // namespace unspool::cli
