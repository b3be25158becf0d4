#include "cli/record/process_watch.h"

#include <algorithm>
#include <ctime>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/os/clock.h"
#include "profile/inside/trigger.h"

namespace unspool::cli {
namespace {

using remote::CpuTime;

// /proc counts a thread's time in steps of 10 ms.
constexpr int64_t kLeastThreadSilenceNs = 30 * kMillisecond;
// A program that takes longer to load is worth a look too.
constexpr int64_t kLeastProcessSilenceNs = 5 * kMillisecond;

// The kernel's CPUCLOCK_PROF, CPUCLOCK_VIRT and CPUCLOCK_SCHED. Unlike /proc,
// they are open to every user and are not rounded.
enum class ProcessClock : uint8_t { kAllTicks, kUserTicks, kExact };

std::optional<int64_t> Read(pid_t process, ProcessClock which) {
  timespec now = {};
  if (clock_gettime(
          static_cast<clockid_t>(~static_cast<uint32_t>(process) << 3 |
                                 static_cast<uint32_t>(which)),
          &now) != 0)
    return std::nullopt;
  return now.tv_sec * kSecond + now.tv_nsec;
}

std::string NameOf(const std::string& name, pid_t id) {
  return absl::StrCat(name.empty() ? "" : "'" + name + "' ", "(", id, ")");
}

}  // namespace

// A reason may change, but to look for it costs more than a scan.
bool ProcessWatch::Silence::IsDue(int64_t least_ns) const {
  constexpr int64_t kLongestPauseNs = 200 * kMillisecond;
  return length.Since(examined_at).total_ns() >=
         std::clamp(examined_at.total_ns(), least_ns, kLongestPauseNs);
}

ProcessWatch::ProcessWatch(pid_t process, const profile::Config& config,
                           Origin origin)
    : process_(process), folder_(process), config_(config), origin_(origin) {
  if (origin == Origin::kProfileStart)
    auxiliary_vector_ = folder_.OfLiveThread().Read("auxv");
}

std::string ProcessWatch::name() const { return NameOf(name_, process_); }

void ProcessWatch::ReadStat() {
  if (const std::optional<remote::ProcStat> stat = folder_.Stat()) {
    name_ = stat->name;
    children_time_ = stat->children;
  }
}

void ProcessWatch::ReadClock() {
  if (is_clock_stopped_) return;
  const std::optional<int64_t> total = Read(process_, ProcessClock::kExact);
  coverage_.is_lower_bound = !total;
  if (!total || *total <= time_.total_ns()) return;
  const std::optional<int64_t> user = Read(process_, ProcessClock::kUserTicks);
  const std::optional<int64_t> all = Read(process_, ProcessClock::kAllTicks);
  coverage_.is_lower_bound = !user || !all;
  if (!user || !all) return;
  // As the kernel's cputime_adjust divides it.
  const double system_share = *all > *user ? static_cast<double>(*all - *user) /
                                                 static_cast<double>(*all)
                                           : 0;
  const auto system =
      static_cast<int64_t>(static_cast<double>(*total) * system_share);
  time_ = {*total - system, system};
}

void ProcessWatch::ReadClockForLastTime() {
  if (is_clock_stopped_) return;
  ReadClock();
  ReadStat();
  is_clock_stopped_ = true;
}

void ProcessWatch::StartNow() {
  ReadClock();
  ReadStat();
  baseline_ = scanned_at_ = program_start_ = time_;
  children_baseline_ = children_time_;
  program_silence_ = {};
  coverage_.gaps = {};
  can_stop_sampler_ = true;
}

uint32_t ProcessWatch::InnerIdOf(pid_t thread) const {
  return has_own_pid_namespace_
             ? folder_.OfThread(thread).Status().Number("NSpid").value_or(0)
             : thread;
}

void ProcessWatch::BeginImage(uint64_t ring_inode) {
  if (ring_inode_) {
    EndImage();
  } else {
    // Whatever seemed to be in this program's way was not.
    if (program_silence_.reason.empty() ||
        program_ == folder_.ReadLink("exe")) {
      program_silence_.reason =
          "The sampler had not started yet. It starts once the loader has "
          "mapped and relocated all libraries.";
    }
    EndTimeWithoutSampler(scanned_at_);
  }
  has_had_sampler_ = true;
  has_lost_records_ = false;
  ring_inode_ = ring_inode;
  has_own_pid_namespace_ = folder_.Status().Field("NSpid").size() > 1;
  for (const pid_t id : folder_.Threads()) {
    if (const auto stat = folder_.OfThread(id).Stat())
      threads_[id] = {InnerIdOf(id), NameOf(stat->name, id), stat->own,
                      stat->own};
  }
}

void ProcessWatch::EndImage() {
  for (auto& [id, thread] : threads_) {
    const uint64_t accounted = log_.Of(thread.inner_id).accounted;
    EndSilence(thread, accounted - thread.heard.accounted);
  }
  threads_.clear();
  for (const auto& [state, count] : log_.CountUnsampled()) {
    if (const std::string reason = ObstacleOfState(state); !reason.empty())
      coverage_.abandoned_threads[reason] += count;
  }
  log_ = {};
  ring_inode_.reset();
}

// The sample that ends a silence may weigh for some of it.
void ProcessWatch::EndSilence(Thread& thread, uint64_t accounted_ns) {
  Silence silence = std::exchange(thread.silence, {});
  if (silence.examined_at.total_ns() == 0) return;
  if (config_.counts_time != 0) {
    silence.length = silence.length.Since({static_cast<int64_t>(
        std::min<uint64_t>(accounted_ns, silence.length.total_ns()))});
  }
  coverage_.gaps.Add(silence.reason, thread.name, silence.length);
}

// The ring goes with exec. The program's path would not show an exec of the
// same program, or one that came before we first looked.
bool ProcessWatch::HasLeftImage() const {
  const remote::ProcFolder live = folder_.OfLiveThread();
  const std::vector<remote::Mapping> mappings = live.Mappings();
  if (mappings.empty()) {
    // They are hidden after the exec of a setuid program. A sampler's signal
    // would have ended a process that has the default action.
    const remote::ProcStatus status = live.Status();
    return status.Number("Threads").value_or(0) != 0 &&
           status.HasSignal("SigCgt", profile::kSampleSignal) == false &&
           status.HasSignal("SigIgn", profile::kSampleSignal) == false;
  }
  const bool has_ring = std::ranges::any_of(mappings, [&](const auto& mapping) {
    return mapping.inode == ring_inode_ && mapping.path.starts_with("/memfd:");
  });
  // The list is cut short if the process ends while it is read.
  if (has_ring || live.ReadLink("exe").empty()) return false;
  // The ring also goes with unspool_profile_stop.
  return !can_stop_sampler_ || live.Read("auxv") != auxiliary_vector_;
}

std::string ProcessWatch::ObstacleOfThread(pid_t id,
                                           const Thread& thread) const {
  // The allocator's hooks see every thread.
  if (config_.source == profile::kHeap) return "";
  const ThreadLog::Entry entry = log_.Of(thread.inner_id);
  if (entry.state && entry.state != profile::kSampled)
    return ObstacleOfState(*entry.state);
  if (!entry.state && entry.sample_count == 0 && thread.inner_id != 0 &&
      log_.is_complete() && !has_lost_records_)
    return ObstacleOfUnseenThread(origin_);
  return ObstacleOfSignal(folder_.OfThread(id).Status());
}

bool ProcessWatch::ScanThread(pid_t id, Thread& thread) {
  const std::optional<remote::ProcStat> stat = folder_.OfThread(id).Stat();
  if (!stat) return true;
  const ThreadLog::Entry entry = log_.Of(thread.inner_id);
  // A thread that calls exec takes the first thread's ID.
  const bool is_another = stat->own.total_ns() < thread.time.total_ns();
  thread.time = stat->own;
  if (entry.sample_count != thread.heard.sample_count || is_another) {
    EndSilence(thread, entry.accounted - thread.heard.accounted);
    thread.heard = entry;
    thread.heard_at = thread.time;
    return true;
  }
  Silence& silence = thread.silence;
  silence.length = thread.time.Since(thread.heard_at);
  if (!silence.IsDue(kLeastThreadSilenceNs)) return true;
  // One look at the mappings serves all the threads of a scan.
  if (!std::exchange(has_checked_image_, true) && HasLeftImage()) {
    program_start_ = time_.Since(silence.length.Since(silence.examined_at));
    silence.length = silence.examined_at;
    return false;
  }
  silence.examined_at = silence.length;
  thread.name = NameOf(stat->name, id);
  // A thread that is just ending shows nothing.
  if (std::string reason = ObstacleOfThread(id, thread); !reason.empty())
    silence.reason = std::move(reason);
  return true;
}

void ProcessWatch::ScanThreads(const std::vector<pid_t>& ids) {
  std::map<pid_t, Thread> ended = std::exchange(threads_, {});
  bool has_sampler = true;
  has_checked_image_ = false;
  for (const pid_t id : ids) {
    auto known = ended.extract(id);
    Thread& thread = threads_[id] =
        known ? std::move(known.mapped()) : Thread{InnerIdOf(id)};
    has_sampler = has_sampler && ScanThread(id, thread);
  }
  for (auto& [id, thread] : ended) {
    // A list that changes while it is read can leave a live thread out.
    if (folder_.OfThread(id).Stat()) {
      threads_[id] = std::move(thread);
    } else {
      EndSilence(thread,
                 log_.Of(thread.inner_id).accounted - thread.heard.accounted);
    }
  }
  if (!has_sampler) EndImage();
}

void ProcessWatch::ScanWithoutSampler() {
  if (const std::string program = folder_.OfLiveThread().ReadLink("exe");
      !program.empty() && program != program_) {
    if (!program_.empty()) EndTimeWithoutSampler(scanned_at_);
    program_ = program;
  }
  program_silence_.length = time_.Since(program_start_);
  if (!program_silence_.IsDue(kLeastProcessSilenceNs)) return;
  program_silence_.examined_at = program_silence_.length;
  if (std::string reason = ObstacleOfProcess(folder_, config_, origin_);
      !reason.empty())
    program_silence_.reason = std::move(reason);
}

void ProcessWatch::EndTimeWithoutSampler(CpuTime end) {
  coverage_.gaps.Add(program_silence_.reason, "", end.Since(program_start_));
  program_.clear();
  program_start_ = end;
  program_silence_ = {};
}

std::vector<pid_t> ProcessWatch::Scan() {
  if (is_clock_stopped_ || time_.total_ns() == scanned_at_.total_ns())
    return {};
  ReadStat();
  const std::vector<pid_t> ids = folder_.Threads();
  if (ring_inode_) ScanThreads(ids);
  if (!ring_inode_) ScanWithoutSampler();
  scanned_at_ = time_;
  std::vector<pid_t> children;
  for (const pid_t id : ids)
    std::ranges::copy(folder_.OfThread(id).Children(),
                      std::back_inserter(children));
  return children;
}

profile::Coverage ProcessWatch::Finish() {
  if (ring_inode_) {
    EndImage();
  } else {
    EndTimeWithoutSampler(time_);
  }
  coverage_.used = time_.Since(baseline_);
  return std::move(coverage_);
}

}  // namespace unspool::cli
