#include "cli/record/collector.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/os/clock.h"
#include "base/text/escaping.h"
#include "cli/terminal.h"
#include "profile/collect/missing_time.h"
#include "profile/collect/summary.h"
#include "profile/format/files.h"
#include "remote/proc/proc_folder.h"

namespace unspool::cli {
namespace {

constexpr size_t kMaxChildrenShown = 3;
// MADV_POPULATE_WRITE, from Linux 5.14.
constexpr int kPopulateForWriting = 23;

bool IsGone(pid_t process) { return kill(process, 0) != 0 && errno == ESRCH; }

// For one that ended before it could be asked: the module of the first root.
std::string GuessProgram(const profile::Profile& profile) {
  for (const profile::Sample& sample : profile.samples) {
    const profile::Location& root = profile.locations[sample.locations.back()];
    if (root.mapping &&
        profile.mappings[*root.mapping].path.find(".so") == std::string::npos)
      return profile.mappings[*root.mapping].path;
  }
  return "";
}

}  // namespace

bool IsRunning(pid_t process) {
  if (IsGone(process)) return false;
  // Its first thread is a zombie too while others run on.
  const remote::ProcStatus status = remote::ProcFolder(process).Status();
  const std::vector<std::string_view> state = status.Field("State");
  return state.empty() || state[0] != "Z" || status.Number("Threads") != 1;
}

Collector::Collector(Plan plan, std::unique_ptr<Listener> listener,
                     const symbolize::Options& options)
    : plan_(std::move(plan)),
      listener_(std::move(listener)),
      symbol_options_(options),
      symbolizer_(options) {
  listener_->path().copy(plan_.config.socket_path,
                         sizeof plan_.config.socket_path - 1);
}

std::string Collector::ConfigText() const {
  char text[profile::Config::kMaxTextSize];
  return plan_.config.Print(text);
}

void Collector::SetMainProcess(pid_t process, Origin origin) {
  main_process_ = process;
  origin_ = origin;
  StartProfile(process, ProcessOf(process));
  if (origin == Origin::kProfileStart) NoteEarlierChildren();
  // Each process may hold its perf map and its modules open here.
  if (rlimit files; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

void Collector::NoteEndOfMainProcess() {
  ProcessOf(main_process_).watch.ReadClockForLastTime();
}

void Collector::Wait() const {
  // The time of a profile counts from the first visit, so that must not wait.
  if (processes_.at(main_process_).watch.has_had_sampler()) {
    std::this_thread::sleep_for(kPollInterval);
  } else {
    listener_->Wait(kPollInterval);
  }
}

Collector::Process& Collector::ProcessOf(pid_t id) {
  if (const auto found = processes_.find(id); found != processes_.end())
    return found->second;
  return processes_.emplace(id, Process{{id, plan_.config, origin_}})
      .first->second;
}

void Collector::StartProfile(pid_t id, Process& process) {
  process.builder = std::make_unique<profile::Builder>(
      plan_.blank, id, plan_.config.touches_memory != 0);
  process.start_ns = Nanoseconds(CLOCK_REALTIME);
}

void Collector::NoteEarlierChildren() {
  const remote::ProcFolder folder(main_process_);
  for (const pid_t thread : folder.Threads()) {
    for (const pid_t child : folder.OfThread(thread).Children())
      earlier_children_.insert(child);
  }
}

void Collector::Greet(const Visit& visit) {
  Process& process = ProcessOf(visit.process);
  if (process.builder == nullptr) StartProfile(visit.process, process);
  if (process.watch.has_had_sampler()) {
    process.builder->EndImage();
    CloseRing(process);
    process.builder->BeginImage();
  } else if (visit.process == main_process_ &&
             origin_ == Origin::kProfileStart) {
    process.watch.StartNow();
    // Such as the one that forked us, whose time is not counted now.
    std::erase_if(earlier_children_, IsGone);
  }
  process.watch.BeginImage(visit.ring_inode);
  process.ring = visit.ring;
  process.program = remote::ProcFolder(visit.process).ReadLink("exe");
}

void Collector::Scan() {
  // However many threads and children there are, scans take 2% of a core.
  constexpr int64_t kPausePerCost = 50;
  if (FastNanoseconds() < next_scan_ns_) return;
  const int64_t start_ns = Nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  std::vector<pid_t> pending;
  pending.reserve(processes_.size());
  for (const auto& [id, process] : processes_) pending.push_back(id);
  while (!pending.empty()) {
    ProcessWatch& watch = ProcessOf(pending.back()).watch;
    pending.pop_back();
    for (const pid_t child : watch.Scan()) {
      // We are adopted by a program that is a subreaper.
      if (processes_.contains(child) || earlier_children_.contains(child) ||
          child == getpid())
        continue;
      ProcessOf(child).watch.ReadClock();
      pending.push_back(child);
    }
  }
  next_scan_ns_ =
      FastNanoseconds() +
      kPausePerCost * (Nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

void Collector::Drain(Process& process) {
  const bool was_unused = process.position == 0;
  const auto add = [&](profile::RecordType type, std::string_view bytes) {
    process.builder->Add(type, bytes);
    process.watch.Add(type, bytes);
  };
  if (process.ring != nullptr && !process.ring->Read(process.position, add)) {
    process.ring = nullptr;
    process.position = 0;
    process.builder->statistics().was_ring_damaged = true;
    process.watch.NoteLoss();
  }
  if (process.ring != nullptr && process.ring->counters().lost_samples != 0)
    process.watch.NoteLoss();
  // Here and not in the handler, and only for a process that lives to be
  // sampled.
  if (was_unused && process.position != 0)
    madvise(process.ring.get(), sizeof(profile::Ring), kPopulateForWriting);
}

void Collector::CloseRing(Process& process) {
  Drain(process);
  if (process.ring == nullptr) return;
  const profile::Ring::Counters& counters = process.ring->counters();
  profile::Statistics& statistics = process.builder->statistics();
  statistics.lost_samples += counters.lost_samples;
  statistics.missed_threads += counters.missed_threads;
  statistics.timer_threads += counters.timer_threads;
  process.ring = nullptr;
  process.position = 0;
}

symbolize::Answer Collector::Symbolize(const Request& request) {
  // This can take seconds, and the others go on.
  for (auto& [id, process] : processes_) {
    process.watch.ReadClock();
    Drain(process);
  }
  // The symbolizer's cache knows a file with no build ID only by its path.
  if (const symbolize::ModuleSource& source = request.source;
      source.stamp != 0 &&
      symbolized_stamps_.try_emplace(source.path, source.stamp).first->second !=
          source.stamp) {
    symbolizer_.emplace(symbol_options_);
    symbolized_stamps_ = {{source.path, source.stamp}};
  }
  return symbolizer_->Find(request);
}

profile::Profile Collector::MakeProfile(Process& process) {
  const int64_t end_ns = Nanoseconds(CLOCK_REALTIME);
  std::set<std::string> problems;
  profile::Profile profile =
      process.builder->Finish([&](const symbolize::ModuleSource& source,
                                  const std::vector<uint64_t>& addresses) {
        symbolize::Answer answer = Symbolize({source, addresses});
        if (!answer.problem.ok()) problems.emplace(answer.problem.message());
        return answer;
      });
  for (const std::string& problem : problems)
    profile.notes.push_back("Names or lines may be missing: " + problem + ".");
  std::ranges::move(profile::DescribeMissingTime(
                        profile, process.builder->statistics(), plan_.config),
                    std::back_inserter(profile.notes));
  profile.program =
      !process.program.empty() ? process.program : GuessProgram(profile);
  profile.start_ns = process.start_ns;
  profile.duration_ns = end_ns - process.start_ns;
  return profile;
}

void Collector::AccountForChildren(Process& main, profile::Profile& profile) {
  // The kernel's sum has the children that came and went between two scans, but
  // not those that nobody waited for.
  remote::CpuTime waited_for = main.watch.children_time();
  // One from before the start would add all the time that it ever used.
  for (const pid_t child : earlier_children_) {
    if (IsGone(child)) waited_for = {};
  }
  if (waited_for.total_ns() > children_.used.total_ns())
    children_.used = waited_for;
  std::ranges::move(
      profile::DescribeMissingChildren(
          children_, main.builder->statistics().coverage.used, plan_.config),
      std::back_inserter(profile.notes));
}

void Collector::Close(pid_t id, Process& process) {
  CloseRing(process);
  const profile::Coverage coverage = process.watch.Finish();
  const bool is_main = id == main_process_;
  if (!is_main) children_.used += coverage.used;
  if (!is_main &&
      (process.builder == nullptr || !process.builder->has_samples())) {
    ++children_.unsampled_count;
    for (const auto& [reason, gap] : coverage.gaps.by_reason())
      children_.gaps.Add(reason, process.watch.name(), gap.time);
    return;
  }
  process.builder->statistics().coverage = coverage;
  profile::Profile profile = MakeProfile(process);
  if (is_main) {
    AccountForChildren(process, profile);
  } else {
    children_.profiled += profile::AccountedTime(
        profile, process.builder->statistics(), plan_.config);
  }
  Write(id, profile, process.builder->statistics());
}

void Collector::Write(pid_t id, const profile::Profile& profile,
                      const profile::Statistics& statistics) {
  const bool is_main = id == main_process_;
  const int earlier = is_main ? 0 : file_counts_[id]++;
  const std::string path =
      is_main ? plan_.output_path
              : profile::TaggedPath(plan_.output_path,
                                    earlier == 0
                                        ? absl::StrCat(id)
                                        : absl::StrCat(id, "-", earlier + 1));
  const absl::Status saved = profile::Save(profile, path);
  result_.status.Update(saved);
  if (!saved.ok()) return;
  const std::string title =
      is_main ? path
              : path + ", of the child process " +
                    std::filesystem::path(profile.program).filename().string();
  const std::string summary = "unspool: wrote " + Escaped(title) + "\n" +
                              profile::Summarise(profile, statistics);
  if (is_main) {
    result_.summary = summary;
    return;
  }
  ++child_count_;
  largest_children_.emplace(profile.TotalCount(), summary);
  if (largest_children_.size() > kMaxChildrenShown)
    largest_children_.erase(std::prev(largest_children_.end()));
}

std::unique_ptr<File> Collector::Poll() {
  // Before the visits are taken, so that none of a dead process is still to
  // come.
  std::vector<pid_t> ended;
  for (auto& [id, process] : processes_) {
    process.watch.ReadClock();
    if (id != main_process_ && IsGone(id)) ended.push_back(id);
  }
  std::unique_ptr<File> asker;
  // A program that forks without end must not keep the rings from being read.
  constexpr int kMaxVisits = 8192;
  for (int i = 0; i < kMaxVisits; ++i) {
    std::optional<Visit> visit = listener_->Next();
    if (!visit) break;
    if (visit->message == profile::kFinish && visit->process == main_process_)
      asker = std::move(visit->connection);
    if (visit->ring != nullptr) Greet(*visit);
  }
  for (auto& [id, process] : processes_) Drain(process);
  Scan();
  for (const pid_t id : ended) {
    Close(id, ProcessOf(id));
    processes_.erase(id);
  }
  return asker;
}

Collector::Result Collector::Finish() {
  Poll();
  size_t running = 0;
  for (auto& [id, process] : processes_) {
    running +=
        id != main_process_ && process.watch.has_had_sampler() && IsRunning(id);
    process.watch.ReadClockForLastTime();
    CloseRing(process);
  }
  listener_ = nullptr;
  for (auto& [id, process] : processes_) {
    if (id != main_process_) Close(id, process);
  }
  // Last, since its notes speak of the others.
  Close(main_process_, ProcessOf(main_process_));
  for (const auto& [count, summary] : largest_children_)
    result_.summary += summary;
  if (child_count_ > largest_children_.size()) {
    absl::StrAppend(&result_.summary, "unspool: wrote ",
                    child_count_ - largest_children_.size(), " more as ",
                    Escaped(profile::TaggedPath(plan_.output_path, "PID")),
                    "\n");
  }
  if (running != 0)
    absl::StrAppend(&result_.summary, "unspool: ", running,
                    " child processes run on, and are sampled no more\n");
  return result_;
}

}  // namespace unspool::cli
