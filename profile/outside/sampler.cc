#include "profile/outside/sampler.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/os/clock.h"
#include "base/os/descriptor_limit.h"
#include "profile/outside/replay.h"
#include "remote/proc/proc_folder.h"

namespace unspool::profile {
namespace {

absl::Status Refusal(pid_t process, int error) {
  const std::string start =
      absl::StrCat("cannot sample process ", process, ": ");
  if (error == EACCES || error == EPERM) {
    return absl::PermissionDeniedError(
        start +
        "it is another user's, or has changed its user. That needs root or "
        "CAP_PERFMON. A program that you start with unspool record can still "
        "be sampled");
  }
  if (error == EMFILE || error == ENFILE)
    return absl::ResourceExhaustedError(
        start +
        "each thread takes a descriptor for each CPU. Raise the hard limit "
        "with ulimit -n");
  return absl::InternalError(start + std::strerror(error));
}

}  // namespace

OutsideSampler::OutsideSampler(const OutsideConfig& config, uint64_t begin_time)
    : config_(config), rings_(config) {
  if (config.has_waits) waits_.emplace(config.period_ns, begin_time);
}

absl::Status OutsideSampler::MapRings() {
  RaiseDescriptorLimit();
  const int error = rings_.Map();
  if (error == 0) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("cannot map the kernel's buffers: ", std::strerror(error),
                   ". Raise kernel.perf_event_mlock_kb or ulimit -l. --sampler "
                   "inside needs far less"));
}

absl::Status OutsideSampler::FollowExec(pid_t process) {
  if (absl::Status status = MapRings(); !status.ok()) return status;
  const int error = rings_.Attach(process, true);
  return error == 0 ? absl::OkStatus()
                    : absl::InternalError(Refusal(process, error).message());
}

absl::StatusOr<bool> OutsideSampler::AttachNewThreads(pid_t root,
                                                      std::set<pid_t>& known) {
  std::vector<std::pair<pid_t, pid_t>> threads;
  std::vector<pid_t> processes = {root};
  for (size_t i = 0; i < processes.size(); ++i) {
    const pid_t process = processes[i];
    const remote::ProcFolder folder(process);
    for (const pid_t thread :
         process != getpid() ? folder.Threads() : std::vector<pid_t>()) {
      threads.emplace_back(process, thread);
      std::ranges::copy(folder.OfThread(thread).Children(),
                        std::back_inserter(processes));
    }
  }
  // Those that have inherited the events must not get them twice. The kernel
  // lists a thread a moment before it tells of it.
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  rings_.Read(unsorted_);
  for (const PerfRecord& record : unsorted_) {
    if (std::holds_alternative<PerfRecord::Fork>(record.body))
      known.insert(static_cast<pid_t>(record.thread));
  }
  bool has_new = false;
  for (const auto& [process, thread] : threads) {
    if (!known.insert(thread).second) continue;
    has_new = true;
    const int error = rings_.Attach(thread, false);
    if (error == ESRCH) continue;
    if (error != 0 && (process == root || error == EMFILE))
      return Refusal(process, error);
    if (error != 0) {
      ++missed_threads_;
      continue;
    }
    attached_.insert(process);
    if (waits_) waits_->AddThread(process, thread, FastNanoseconds());
  }
  return has_new;
}

absl::Status OutsideSampler::Attach(pid_t process) {
  constexpr int kMaxRounds = 20;
  if (absl::Status status = MapRings(); !status.ok()) return status;
  std::set<pid_t> known;
  for (int round = 0; round < kMaxRounds; ++round) {
    const absl::StatusOr<bool> has_new = AttachNewThreads(process, known);
    if (!has_new.ok()) return has_new.status();
    if (!*has_new) break;
  }
  if (!attached_.contains(process))
    return absl::NotFoundError(absl::StrCat("process ", process, " has ended"));
  for (const pid_t each : attached_)
    std::ranges::move(DescribeRunning(each), std::back_inserter(unsorted_));
  return absl::OkStatus();
}

void OutsideSampler::Deliver(std::vector<PerfRecord> records) {
  constexpr size_t kMaxReadyBytes = 256 << 20;
  const std::scoped_lock lock(mutex_);
  for (PerfRecord& record : records) {
    if (ready_bytes_ > kMaxReadyBytes &&
        std::holds_alternative<PerfRecord::Sample>(record.body)) {
      ++dropped_;
      continue;
    }
    ready_bytes_ += record.size();
    ready_.push_back(std::move(record));
  }
}

// A record is in its ring before anything that it causes happens. So those up
// to a time that was taken before the rings were read have all their causes
// with them.
void OutsideSampler::Drain(uint64_t until) {
  rings_.Read(unsorted_);
  std::vector<PerfRecord> records;
  for (PerfRecord& record : TakeUntil(unsorted_, until)) {
    if (const auto* const loss = std::get_if<PerfRecord::Loss>(&record.body))
      reported_losses_ += loss->count;
    if (waits_) waits_->Add(record, records);
    if (!std::holds_alternative<PerfRecord::Switch>(record.body))
      records.push_back(std::move(record));
  }
  Deliver(std::move(records));
}

void OutsideSampler::Start() {
  // A sample takes the room of a whole snapshot, however little it holds.
  const uint64_t ring_lasts_ns =
      rings_.ring_size() / kSnapshotSize * config_.period_ns;
  const auto pause = static_cast<int64_t>(
      std::min<uint64_t>({ring_lasts_ns / 4, 10 * kMillisecond,
                          waits_ ? config_.period_ns : UINT64_MAX}));
  reader_ = std::thread([this, pause] {
    for (; !is_stopping_; rings_.Wait(pause)) {
      const std::scoped_lock lock(reading_);
      Drain(FastNanoseconds());
      if (waits_) waits_->Look(unsorted_);
    }
  });
}

void OutsideSampler::CatchUp() {
  const std::scoped_lock lock(reading_);
  Drain(FastNanoseconds());
}

void OutsideSampler::Stop() {
  if (!reader_.joinable()) return;
  is_stopping_ = true;
  reader_.join();
  const uint64_t end = FastNanoseconds();
  counted_losses_ = rings_.Detach();
  Drain(end);
  std::vector<PerfRecord> records;
  if (waits_) waits_->Finish(end, records);
  Deliver(std::move(records));
}

std::vector<PerfRecord> OutsideSampler::Take() {
  const std::scoped_lock lock(mutex_);
  ready_bytes_ = 0;
  return std::exchange(ready_, {});
}

}  // namespace unspool::profile
