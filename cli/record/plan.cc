#include "cli/record/plan.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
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
    {"wall", "Time, running or waiting", profile::kWallTimer, 0, 0, "wall"},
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

absl::StatusOr<Plan> RecordOptions::MakePlan() const {
  const Event* event = std::ranges::find(
      kEvents, event_,
      [](const Event& known) { return std::string(known.name); });
  if (event == std::end(kEvents)) {
    std::string message = "there is no event '" + event_ + "'; there are";
    for (const Event& known : kEvents)
      absl::StrAppend(&message, &known == kEvents ? " " : ", ", known.name);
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
  if (event->source == profile::kWallTimer) {
    plan.warning =
        "'wall' signals threads that wait. Their sleeps may end early and "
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

std::string ListOfEvents() {
  std::string list;
  for (const Event& event : kEvents)
    absl::StrAppendFormat(&list, "  %-15s%s\n", event.name, event.description);
  return list;
}

}  // namespace unspool::cli
