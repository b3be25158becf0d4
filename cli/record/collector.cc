#include "cli/record/collector.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/os/clock.h"
#include "base/os/descriptor_limit.h"
#include "base/text/short_name.h"
#include "cli/record/heap.h"
#include "profile/collect/leaves.h"
#include "profile/collect/missing_time.h"
#include "remote/proc/proc_folder.h"

namespace unspool::cli {
namespace {

// MADV_POPULATE_WRITE, from Linux 5.14.
constexpr int kPopulateForWriting = 23;

bool IsGone(pid_t process) { return kill(process, 0) != 0 && errno == ESRCH; }

void Append(std::vector<std::string>& notes, std::vector<std::string> more) {
  std::ranges::move(more, std::back_inserter(notes));
}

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
                     const symbolize::Options& options, int64_t begin_ns)
    : plan_(std::move(plan)),
      listener_(std::move(listener)),
      namer_(options),
      begin_ns_(begin_ns) {
  if (!plan_.outside) {
    listener_->path().copy(plan_.config.socket_path,
                           sizeof plan_.config.socket_path - 1);
    return;
  }
  outside_ =
      std::make_unique<profile::OutsideSampler>(*plan_.outside, begin_ns);
  if (plan_.calls) calls_.emplace(*plan_.calls, *outside_);
  const auto builder_of = [this](pid_t id) -> profile::Builder& {
    Process& process = ProcessOf(id);
    if (process.builder == nullptr) StartProfile(id, process);
    return *process.builder;
  };
  replay_.emplace(
      profile::Replay::Options{
          .begin_time = static_cast<uint64_t>(begin_ns),
          .roots_at_programs = plan_.merges,
          .tells_running_from_waiting = plan_.outside->has_waits,
          .touches_memory = plan_.outside->touches_memory},
      profile::Replay::Sink{builder_of,
                            [this](pid_t id, const std::string& program) {
                              ProcessOf(id).program = program;
                            },
                            [this](pid_t id) {
                              if (calls_) calls_->EndProcess(id);
                              CloseEnded(id);
                            }});
}

std::string Collector::ConfigText() const {
  char text[profile::Config::kMaxTextSize];
  return plan_.config.Print(text);
}

void Collector::SetMainProcess(pid_t process, Origin origin) {
  main_process_ = process;
  origin_ = origin;
  StartProfile(process, ProcessOf(process));
  ProcessOf(process).is_main = true;
  start_ns_ = Nanoseconds(CLOCK_REALTIME);
  if (origin == Origin::kProfileStart) NoteEarlierChildren();
  if (outside_ != nullptr) {
    for (const pid_t attached : outside_->attached()) {
      ProcessOf(attached).watch.StartNow();
      if (attached != process) earlier_children_.insert(attached);
    }
    outside_->Start();
    for (const pid_t attached : outside_->attached()) {
      if (calls_) SetTraps(attached);
    }
  }
  // Each process may hold its perf map and its modules open here.
  RaiseDescriptorLimit();
}

void Collector::NoteEndOfMainProcess() {
  ProcessOf(main_process_).watch.ReadClockForLastTime();
}

void Collector::SetTraps(pid_t process) {
  outside_->CatchUp();
  ReplayOutside();
  calls_->SetTraps(process);
}

std::chrono::milliseconds Collector::poll_interval() const {
  using std::chrono::milliseconds;
  // The program waits for us: in its loader, or when its ring is full.
  constexpr uint64_t kShortHeapInterval = 4096;
  if (drained_ > profile::Ring::kCapacity / 8) return milliseconds(0);
  if (calls_ || (plan_.config.source == profile::kHeap &&
                 plan_.blank.period < kShortHeapInterval))
    return milliseconds(1);
  // A ring holds far more than comes in this time.
  return milliseconds(20);
}

void Collector::Wait() const {
  // The time of a profile counts from the first visit, so that must not wait.
  if (processes_.at(main_process_).watch.has_had_sampler()) {
    std::this_thread::sleep_for(poll_interval());
  } else {
    listener_->Wait(poll_interval());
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
    CloseRing(process, true);
    process.has_unseen_image = false;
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
  if (plan_.merges)
    process.builder->SetRoot(std::string(BaseName(process.program)));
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
  const uint64_t before = process.position;
  const auto add = [&](profile::RecordType type, std::string_view bytes) {
    if (begin_ns_ == 0 || type != profile::RecordType::kSample)
      process.builder->Add(type, bytes);
    process.watch.Add(type, bytes);
  };
  if (process.ring != nullptr &&
      !process.ring->Read(process.position, add, process.is_main)) {
    process.ring = nullptr;
    process.position = 0;
    process.builder->statistics().was_ring_damaged = true;
    process.watch.NoteLoss();
  }
  if (process.ring == nullptr) return;
  drained_ += process.position - before;
  if (process.ring->counters().lost_samples != 0) process.watch.NoteLoss();
  process.is_allocator_hidden = process.ring->counters().is_allocator_hidden;
  // Here and not in the handler, and only for a process that lives to be
  // sampled.
  if (before == 0 && process.position != 0 && process.is_main)
    madvise(process.ring.get(), sizeof(profile::Ring), kPopulateForWriting);
}

void Collector::DrainAll() {
  for (auto& [id, process] : processes_) {
    process.watch.ReadClock();
    Drain(process);
  }
}

void Collector::CloseRing(Process& process, bool has_ended) {
  Drain(process);
  if (process.ring == nullptr) return;
  if (has_ended)
    process.ring->ReadRemains(process.position, [&](auto type, auto bytes) {
      process.builder->Add(type, bytes);
    });
  const profile::Ring::Counters& counters = process.ring->counters();
  profile::Statistics& statistics = process.builder->statistics();
  statistics.lost_samples += counters.lost_samples;
  statistics.missed_threads += counters.missed_threads;
  statistics.timer_threads += counters.timer_threads;
  statistics.abandonment =
      std::max(statistics.abandonment, counters.abandonment.load());
  statistics.has_process_ended = has_ended;
  process.snapshots_served = 0;
  process.has_unseen_image = counters.is_in_exec;
  if (process.has_unseen_image) process.builder->FreeAllocations();
  process.ring = nullptr;
  process.position = 0;
}

void Collector::Describe(const Process& process, profile::Profile& profile) {
  profile.program =
      !process.program.empty() ? process.program : GuessProgram(profile);
  profile.start_ns = std::max(process.start_ns, start_ns_);
  if (calls_) DropInlinedLeaves(profile);
  if (plan_.config.source != profile::kHeap) return;
  DropOperatorNew(profile);
  if (process.has_unseen_image)
    profile.notes.emplace_back(
        "A process went on by exec into a program whose heap could not be "
        "recorded, as one that is static or has no LD_PRELOAD.");
  Append(profile.notes, DescribeUnseenAllocators(profile.program,
                                                 process.is_allocator_hidden));
}

profile::Profile Collector::MakeProfile(Process& process) {
  const int64_t end_ns = Nanoseconds(CLOCK_REALTIME);
  // The others go on meanwhile.
  profile::Profile profile =
      namer_.Finish(*process.builder, [this] { DrainAll(); });
  Describe(process, profile);
  profile.duration_ns = end_ns - profile.start_ns;
  return profile;
}

void Collector::WriteSnapshot(pid_t id, Process& process) {
  Drain(process);
  const int64_t end_ns = Nanoseconds(CLOCK_REALTIME);
  profile::Profile profile =
      namer_.Snapshot(*process.builder, [this] { DrainAll(); });
  Describe(process, profile);
  profile.duration_ns = end_ns - profile.start_ns;
  profile::Statistics statistics;
  statistics.has_process_ended = false;
  std::fputs(files_.WriteSnapshot(id, profile, statistics).c_str(), stderr);
}

void Collector::WriteSnapshots() {
  Poll();
  for (auto& [id, process] : processes_) {
    if (process.ring != nullptr) WriteSnapshot(id, process);
  }
}

void Collector::SumChildren(Process& main) {
  // The kernel's sum has the children that came and went between two scans, but
  // not those that nobody waited for.
  remote::CpuTime waited_for = main.watch.children_time();
  // One from before the start would add all the time that it ever used.
  for (const pid_t child : earlier_children_) {
    if (IsGone(child)) waited_for = {};
  }
  if (waited_for.total_ns() > children_.used.total_ns())
    children_.used = waited_for;
}

void Collector::Close(pid_t id, Process& process) {
  CloseRing(process, !IsRunning(id));
  const profile::Coverage coverage = process.watch.Finish();
  if (!process.is_main) children_.used += coverage.used;
  if (!process.is_main &&
      (process.builder == nullptr || !process.builder->has_samples()) &&
      !process.is_allocator_hidden) {
    ++children_.unsampled_count;
    for (const auto& [reason, gap] : coverage.gaps.by_reason())
      children_.gaps.Add(reason, process.watch.name(), gap.time);
    return;
  }
  // Its notes are for the file as a whole, so the builder is to make none.
  profile::Statistics statistics =
      std::exchange(process.builder->statistics(), {});
  statistics.coverage = coverage;
  profile::Profile profile = MakeProfile(process);
  if (process.is_main)
    return WriteMain(process, std::move(profile), std::move(statistics));
  children_.profiled +=
      profile::AccountedTime(profile, statistics, plan_.config);
  if (plan_.merges) return Merge(id, std::move(profile), statistics);
  Append(profile.notes, statistics.DescribeLosses());
  Append(profile.notes,
         profile::DescribeMissingTime(profile, statistics, plan_.config));
  files_.WriteChild(id, profile, statistics);
}

void Collector::Merge(pid_t id, profile::Profile profile,
                      const profile::Statistics& statistics) {
  merged_count_ += profile.samples.empty() ? 0 : 1;
  merged_statistics_ += statistics;
  LabelProcess(profile, id);
  // Only a process that has forged its weights could fail.
  merger_.Add(std::move(profile)).IgnoreError();
}

void Collector::WriteMain(Process& main, profile::Profile profile,
                          profile::Statistics statistics) {
  const remote::CpuTime own_time = statistics.coverage.used;
  SumChildren(main);
  if (plan_.merges) {
    const auto heading =
        std::tuple(profile.program, profile.start_ns, profile.duration_ns);
    Merge(main_process_, std::move(profile), statistics);
    profile = merger_.Take();
    std::tie(profile.program, profile.start_ns, profile.duration_ns) = heading;
    statistics = merged_statistics_;
  }
  // The outside sampler misses no process, so one account serves for all.
  const bool has_all_children = plan_.merges && outside_ != nullptr;
  if (has_all_children) (statistics.coverage.used = own_time) += children_.used;
  if (calls_) {
    Append(profile.notes, calls_->Notes());
    statistics.missed_threads = outside_->missed_threads();
  } else if (outside_ != nullptr) {
    statistics.lost_samples = outside_->lost_count();
    statistics.missed_threads = outside_->missed_threads();
    statistics.short_threads = children_.short_threads =
        replay_->short_threads();
    if (outside_->could_not_see_waits())
      profile.notes.emplace_back(
          "Waits have no stacks, since the threads cannot be looked at. That "
          "needs kernel.yama.ptrace_scope at 0, or CAP_SYS_PTRACE.");
  }
  Append(profile.notes, statistics.DescribeLosses());
  Append(profile.notes,
         profile::DescribeMissingTime(profile, statistics, plan_.config));
  if (!has_all_children)
    Append(profile.notes,
           profile::DescribeMissingChildren(children_, own_time, plan_.config));
  files_.WriteMain(profile, statistics, merged_count_);
}

void Collector::CloseEnded(pid_t id) {
  if (id == main_process_) return;
  ProcessOf(id).watch.ReadClock();
  Close(id, ProcessOf(id));
  processes_.erase(id);
}

void Collector::ReplayOutside() {
  replay_->ForgetMemory();
  for (const profile::PerfRecord& record : outside_->Take()) {
    if (!calls_ || calls_->Add(record)) replay_->Add(record);
  }
}

void Collector::PollOutside() {
  for (auto& [id, process] : processes_) process.watch.ReadClock();
  ReplayOutside();
  if (!calls_) return;
  // A loader mostly calls within this time, and no other is to be waited for.
  calls_->SetOverdueTraps(listener_ != nullptr ? 250 * kMillisecond : 0);
  // The loader goes on as its connection is closed.
  if (const auto visit =
          listener_ != nullptr ? listener_->Next() : std::nullopt)
    SetTraps(visit->process);
}

void Collector::Begin() {
  begin_ns_ = 0;
  start_ns_ = Nanoseconds(CLOCK_REALTIME);
  children_ = {};
  for (auto& [id, process] : processes_) {
    process.watch.StartNow();
    if (process.builder != nullptr) process.builder->ForgetAllocations();
    if (!process.is_main) earlier_children_.insert(id);
  }
}

bool Collector::HasProcesses() const {
  return std::ranges::any_of(
      processes_, [](const auto& entry) { return IsRunning(entry.first); });
}

std::unique_ptr<File> Collector::Poll() {
  if (begin_ns_ != 0 && FastNanoseconds() >= begin_ns_) {
    for (auto& [id, process] : processes_) Drain(process);
    Begin();
  }
  if (outside_ != nullptr) {
    PollOutside();
    return nullptr;
  }
  drained_ = 0;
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
  for (auto& [id, process] : processes_) {
    Drain(process);
    if (process.ring == nullptr || plan_.snapshot_signal == 0) continue;
    if (const uint32_t requests = process.ring->counters().snapshot_requests;
        std::exchange(process.snapshots_served, requests) != requests)
      WriteSnapshot(id, process);
  }
  Scan();
  for (const pid_t id : ended) CloseEnded(id);
  return asker;
}

Collector::Result Collector::Finish() {
  if (calls_) {
    outside_->CatchUp();
    ReplayOutside();
    calls_->Stop();
  }
  if (outside_ != nullptr) {
    outside_->Stop();
    for (auto& [id, process] : processes_) process.watch.ReadClockForLastTime();
  }
  Poll();
  const bool was_too_early = begin_ns_ != 0;
  if (was_too_early) Begin();
  size_t running = 0;
  for (auto& [id, process] : processes_) {
    running +=
        id != main_process_ && process.watch.has_had_sampler() && IsRunning(id);
    process.watch.ReadClockForLastTime();
    CloseRing(process, !IsRunning(id));
  }
  listener_ = nullptr;
  for (auto& [id, process] : processes_) {
    if (id != main_process_) Close(id, process);
  }
  // Last, since its notes speak of the others.
  Close(main_process_, ProcessOf(main_process_));
  Result result = {files_.Summary(), files_.status(),
                   files_.child_count() != 0};
  if (was_too_early)
    result.summary +=
        "unspool: the recording ended before its --delay was over\n";
  if (running != 0)
    absl::StrAppend(&result.summary, "unspool: ", running,
                    " child processes run on, and are sampled no more\n");
  return result;
}

}  // namespace unspool::cli
