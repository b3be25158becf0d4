#include "profile/outside/wait_watch.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/os/clock.h"
#include "profile/outside/event_rings.h"
#include "remote/proc/proc_folder.h"
#include "remote/proc/process_memory.h"

namespace unspool::profile {

using Waited = PerfRecord::Waited;

void WaitWatch::Queue(uint32_t id, Thread& thread) {
  if (!std::exchange(thread.is_queued, true)) queue_.push_back(id);
}

void WaitWatch::AddThread(uint32_t process, uint32_t id, uint64_t time) {
  Queue(id, threads_[id] = {
                .process = process, .state = State::kUnknown, .since = time});
}

void WaitWatch::EndWait(uint32_t id, Thread& thread, uint64_t time,
                        std::vector<PerfRecord>& out) const {
  const uint64_t length =
      time - std::min(time, std::max(thread.since, begin_time_));
  if (thread.state == State::kPreempted) {
    thread.preempted_ns += length;
    if (thread.preempted_ns >= period_ns_)
      out.push_back(
          {time, thread.process, id,
           Waited{Waited::kForCpu, std::exchange(thread.preempted_ns, 0)}});
  } else if (thread.state != State::kRunning && length != 0) {
    uint64_t& unseen_ns = thread.unseen_ns[std::lround(2 * std::log2(length))];
    unseen_ns += length;
    // If it woke during the look, what was read may be of no stack at all.
    if (thread.seen_at != 0 && thread.seen_at < time)
      out.push_back({time, thread.process, id,
                     Waited{Waited::kAsSeen, std::exchange(unseen_ns, 0)}});
  }
  thread.state = State::kRunning;
}

void WaitWatch::EndThread(uint32_t id, Thread& thread, uint64_t time,
                          std::vector<PerfRecord>& out) const {
  EndWait(id, thread, time, out);
  uint64_t unseen_ns = 0;
  for (const auto& [step, sum] : thread.unseen_ns) unseen_ns += sum;
  for (const Waited rest : {Waited{Waited::kForCpu, thread.preempted_ns},
                            Waited{Waited::kUnseen, unseen_ns}}) {
    if (rest.nanoseconds != 0) out.push_back({time, thread.process, id, rest});
  }
}

void WaitWatch::Add(const PerfRecord& record, std::vector<PerfRecord>& out) {
  using Switch = PerfRecord::Switch;
  if (const Switch* const kind = std::get_if<Switch>(&record.body)) {
    Thread& thread = threads_[record.thread];
    thread.process = record.process;
    if (*kind == Switch::kIn)
      return EndWait(record.thread, thread, record.time, out);
    thread.state =
        *kind == Switch::kBlocked ? State::kBlocked : State::kPreempted;
    thread.since = record.time;
    thread.seen_at = 0;
    if (*kind == Switch::kBlocked) Queue(record.thread, thread);
  } else if (std::holds_alternative<PerfRecord::Exit>(record.body)) {
    auto ended = threads_.extract(record.thread);
    if (!ended) return;
    ended.mapped().state = State::kRunning;
    EndThread(record.thread, ended.mapped(), record.time, out);
  }
}

void WaitWatch::LookAt(uint32_t id, Thread& thread,
                       std::vector<PerfRecord>& out) {
  const remote::ProcFolder folder =
      remote::ProcFolder(static_cast<pid_t>(thread.process))
          .OfThread(static_cast<pid_t>(id));
  errno = 0;
  // "running", or a system call's number and arguments, and then sp and the pc.
  const std::vector<std::string> words = absl::StrSplit(
      folder.Read("syscall"), absl::ByAnyChar(" \n"), absl::SkipEmpty());
  was_refused_ |= words.empty() && (errno == EPERM || errno == EACCES);
  uint64_t sp = 0;
  uint64_t pc = 0;
  if (words.size() < 3 || !absl::SimpleHexAtoi(words.end()[-2], &sp) ||
      !absl::SimpleHexAtoi(words.back(), &pc) || pc == 0) {
    if (thread.state == State::kUnknown &&
        (!words.empty() ||
         folder.Stat().value_or(remote::ProcStat{}).state == 'R'))
      thread.state = State::kRunning;
    return;
  }
  char stack[kSnapshotSize];
  const ssize_t size = remote::ProcessMemory{static_cast<pid_t>(id)}.ReadSome(
      sp, stack, sizeof stack);
  if (size <= 0) return;
  Snapshot snapshot = {
      {}, {stack, static_cast<size_t>(size)}, size == sizeof stack};
  snapshot.registers.Set(cpu::kSpRegister, sp);
  snapshot.registers.Set(cpu::kPcRegister, pc);
  thread.seen_at = FastNanoseconds();
  out.push_back({thread.seen_at, thread.process, id,
                 PerfRecord::WaitSeen{std::move(snapshot)}});
}

void WaitWatch::Look(std::vector<PerfRecord>& out) {
  const uint64_t start = FastNanoseconds();
  for (uint64_t now = start;
       start >= begin_time_ && !queue_.empty() && now - start < period_ns_ / 4;
       queue_.pop_front()) {
    const auto found = threads_.find(queue_.front());
    if (found == threads_.end()) continue;
    Thread& thread = found->second;
    thread.is_queued = false;
    if (thread.state != State::kBlocked && thread.state != State::kUnknown)
      continue;
    LookAt(found->first, thread, out);
    now = FastNanoseconds();
  }
}

void WaitWatch::Finish(uint64_t time, std::vector<PerfRecord>& out) {
  for (auto& [id, thread] : threads_) EndThread(id, thread, time, out);
  threads_.clear();
}

}  // namespace unspool::profile
