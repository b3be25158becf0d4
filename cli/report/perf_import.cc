#include "cli/report/perf_import.h"

#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/os/clock.h"
#include "base/os/descriptor_limit.h"
#include "cli/record/namer.h"
#include "profile/merger.h"
#include "profile/outside/perf_data.h"
#include "profile/outside/replay.h"

namespace unspool::cli {
namespace {

using profile::PerfData;

bool IsSoftware(const PerfData::Event& event, uint64_t config) {
  return event.attributes.type == PERF_TYPE_SOFTWARE &&
         event.attributes.config == config;
}

bool IsClock(const PerfData::Event& event) {
  return IsSoftware(event, PERF_COUNT_SW_CPU_CLOCK) ||
         IsSoftware(event, PERF_COUNT_SW_TASK_CLOCK);
}

// Without modifiers, as in "cycles:uP".
std::string NameOf(const PerfData::Event& event) {
  if (event.name.empty())
    return IsClock(event) ? "cpu-clock"
                          : absl::StrCat("event-", event.attributes.type, "-",
                                         event.attributes.config);
  const size_t colon = event.name.rfind(':');
  const bool has_modifiers =
      colon != std::string::npos &&
      event.name.find_first_not_of("ukhIGHpPSDWe", colon + 1) ==
          std::string::npos;
  return has_modifiers ? event.name.substr(0, colon) : event.name;
}

absl::StatusOr<size_t> ChooseEvent(const std::vector<PerfData::Event>& events,
                                   const std::string& wanted) {
  std::vector<std::string> names;
  for (size_t i = 0; i < events.size(); ++i) {
    if (IsSoftware(events[i], PERF_COUNT_SW_DUMMY)) continue;
    names.push_back(NameOf(events[i]));
    if (wanted.empty() || wanted == names.back() || wanted == events[i].name ||
        (wanted == "cpu" && IsClock(events[i])))
      return i;
  }
  return absl::NotFoundError(
      names.empty() ? "it has no event that takes samples"
                    : "it has no event '" + wanted + "'; there are " +
                          absl::StrJoin(names, ", "));
}

profile::Profile BlankFor(const PerfData::Event& event) {
  if (!IsClock(event)) return {.event = NameOf(event)};
  const uint64_t given = std::max<uint64_t>(event.attributes.sample_period, 1);
  return {.event = "cpu",
          .unit = "nanoseconds",
          .period = std::max<uint64_t>(
              event.attributes.freq != 0 ? kSecond / given : given, 1)};
}

// On a terminal, once the wait is long enough to notice.
class Progress {
 public:
  explicit Progress(const PerfData& data) : data_(data) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (is_shown_) std::fputs("\r\x1b[K", stderr);
  }

  void Update() {
    if (!is_on_terminal_ || FastNanoseconds() < next_ns_) return;
    next_ns_ = FastNanoseconds() + kPauseNs;
    is_shown_ = true;
    const std::string amount =
        data_.size() != 0
            ? profile::Percent(data_.bytes_read(), data_.size())
            : profile::DescribeBytes(static_cast<double>(data_.bytes_read()));
    std::fprintf(stderr, "\runspool: unwinding, %s\x1b[K", amount.c_str());
  }

 private:
  static constexpr int64_t kPauseNs = 100 * kMillisecond;

  const PerfData& data_;
  bool is_on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_shown_ = false;
  int64_t next_ns_ = FastNanoseconds() + kPauseNs;
};

// Each process is named and merged as it ends, so that memory stays small.
class ProcessProfiles {
 public:
  ProcessProfiles(profile::Profile blank, const symbolize::Options& symbols)
      : blank_(std::move(blank)), namer_(symbols) {
    status_ = merger_.Add(blank_);
  }

  profile::Replay::Sink sink() {
    return {[this](pid_t id) -> profile::Builder& {
              std::unique_ptr<profile::Builder>& builder =
                  processes_[id].builder;
              if (builder == nullptr)
                builder = std::make_unique<profile::Builder>(blank_, id, false);
              return *builder;
            },
            [this](pid_t id, const std::string& program) {
              processes_[id].program = program;
            },
            [this](pid_t id) { Close(id); }};
  }

  absl::StatusOr<profile::Profile> Finish(uint64_t lost_count) {
    while (!processes_.empty()) Close(processes_.begin()->first);
    if (!status_.ok()) return status_;
    profile::Profile profile = merger_.Take();
    profile.program = program_;
    statistics_.lost_samples = lost_count;
    for (const std::string& note : statistics_.DescribeLosses())
      profile.notes.push_back(note);
    return profile;
  }

 private:
  struct Process {
    std::string program;
    std::unique_ptr<profile::Builder> builder;
  };

  void Close(pid_t id) {
    const auto ended = processes_.extract(id);
    if (!ended || ended.mapped().builder == nullptr) return;
    statistics_ += std::exchange(ended.mapped().builder->statistics(), {});
    profile::Profile profile = namer_.Finish(*ended.mapped().builder);
    profile.program = ended.mapped().program;
    if (profile.TotalWeight() > heaviest_)
      std::tie(heaviest_, program_) =
          std::pair(profile.TotalWeight(), profile.program);
    LabelProcess(profile, id);
    status_.Update(merger_.Add(std::move(profile)));
  }

  profile::Profile blank_;
  Namer namer_;
  std::map<pid_t, Process> processes_;
  profile::Merger merger_;
  profile::Statistics statistics_;
  absl::Status status_;
  // The heaviest process gives the profile its title.
  uint64_t heaviest_ = 0;
  std::string program_;
};

}  // namespace

absl::StatusOr<profile::Profile> ImportPerfData(
    std::FILE* stream, const std::string& event,
    const symbolize::Options& symbols) {
  RaiseDescriptorLimit();
  PerfData data(stream);
  if (absl::Status status = data.ReadHeader(); !status.ok()) return status;
  const absl::StatusOr<size_t> chosen = ChooseEvent(data.events(), event);
  if (!chosen.ok()) return chosen.status();
  const perf_event_attr attributes = data.events()[*chosen].attributes;
  struct stat file = {};
  if (fstat(fileno(stream), &file) != 0 || !S_ISREG(file.st_mode))
    file.st_mtime = INT64_MAX;

  ProcessProfiles profiles(BlankFor(data.events()[*chosen]), symbols);
  profile::Replay replay(
      {.saved =
           profile::SavedRecording{&data.build_ids(), symbols.debug_directories,
                                   file.st_mtime, file.st_uid,
                                   attributes.use_clockid != 0 &&
                                       attributes.clockid == CLOCK_MONOTONIC},
       .roots_at_programs = true},
      profiles.sink());
  Progress progress(data);
  uint64_t lost_count = 0;
  AddressRange times;
  absl::Status read =
      data.ReadRecords(*chosen, [&](const profile::PerfRecord& record) {
        if (const auto* const loss =
                std::get_if<profile::PerfRecord::Loss>(&record.body))
          lost_count += loss->count;
        if (std::holds_alternative<profile::PerfRecord::Sample>(record.body))
          times = times.Hull(AddressRange::Sized(record.time, 1));
        replay.Add(record);
        progress.Update();
      });
  absl::StatusOr<profile::Profile> profile = profiles.Finish(lost_count);
  if (!profile.ok()) return profile;
  if (!read.ok() && profile->samples.empty()) return read;
  if (!read.ok())
    profile->notes.push_back(absl::StrCat(kPartialNote, read.message(), "."));
  profile->duration_ns =
      static_cast<int64_t>(std::min<uint64_t>(times.size(), INT64_MAX));
  for (const PerfData::Event& other : data.events()) {
    if (&other != &data.events()[*chosen] && other.sample_count != 0)
      profile->notes.push_back(
          absl::StrCat("The file also has ", other.sample_count, " samples of ",
                       NameOf(other), ", which --value chooses."));
  }
  return profile;
}

}  // namespace unspool::cli
