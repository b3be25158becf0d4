#include "remote/proc/process_stop.h"

#include <elf.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <future>
#include <map>
#include <vector>

#include "base/os/clock.h"
#include "remote/proc/proc_folder.h"
#include "remote/proc/ptrace_refusal.h"

namespace unspool::remote {
namespace {

// A thread in an uninterruptible wait does not stop. The others wait for it
// until none has stopped for so long.
constexpr int64_t kPatienceNs = 100 * kMillisecond;
// One that is ready to run only needs its turn on a busy machine.
constexpr int64_t kPatienceWithRunnableNs = 3 * kSecond;
// Threads that start threads can outrun us only for so long.
constexpr int kMaxListings = 16;
// An exec ends the threads that we have stopped, and changes its own ID.
constexpr int kMaxAttempts = 8;

class ProcessStop {
 public:
  explicit ProcessStop(pid_t process) : process_(process), folder_(process) {}

  // In reverse, so that the threads that were running pause least.
  ~ProcessStop() {
    for (auto tracee = tracees_.rbegin(); tracee != tracees_.rend(); ++tracee) {
      if (tracee->thread.registers)
        ptrace(PTRACE_DETACH, tracee->thread.id, nullptr, tracee->signal);
    }
  }
  ProcessStop(const ProcessStop&) = delete;
  ProcessStop& operator=(const ProcessStop&) = delete;

  absl::Status StopAll() {
    for (int i = 0; i < kMaxListings; ++i) {
      const size_t known = tracees_.size();
      ListNewThreads();
      if (tracees_.size() == known) break;
      // Those that sleep lose nothing while they wait for the rest.
      const auto added = std::span(tracees_).subspan(known);
      const auto running = std::stable_partition(
          added.begin(), added.end(),
          [](const Tracee& each) { return !each.was_running; });
      for (const std::span<Tracee> group : {std::span(added.begin(), running),
                                            std::span(running, added.end())}) {
        if (absl::Status status = Stop(group); !status.ok()) return status;
      }
      if (IsEveryThreadKnown()) break;
    }
    return absl::OkStatus();
  }

  // Whether the process lives on, but not with the threads that we know.
  bool HasLostItsThreads() const {
    const auto is_alive = [&](pid_t id) {
      return StateOf(id) != 'Z' && StateOf(id) != 'X';
    };
    const auto stopped = std::ranges::find_if(tracees_, [](const Tracee& each) {
      return each.thread.registers.has_value();
    });
    if (stopped == tracees_.end())
      return std::ranges::none_of(tracees_, &Tracee::is_awaited) &&
             std::ranges::any_of(folder_.Threads(), is_alive);
    user_regs_struct registers = {};
    iovec place = {&registers, sizeof registers};
    return ptrace(PTRACE_GETREGSET, stopped->thread.id, NT_PRSTATUS, &place) !=
               0 ||
           std::memcmp(&registers, &stopped->registers, sizeof registers) != 0;
  }

  std::vector<ProcessThread> Threads() const {
    std::vector<ProcessThread> threads;
    threads.reserve(tracees_.size());
    for (const Tracee& tracee : tracees_) threads.push_back(tracee.thread);
    std::ranges::sort(threads, {}, [&](const ProcessThread& each) {
      return listed_.at(each.id);
    });
    return threads;
  }

 private:
  struct Tracee {
    bool is_awaited() const { return !thread.registers && !thread.has_exited; }

    ProcessThread thread;
    bool was_running = false;
    // The one that it was about to take when it stopped.
    uintptr_t signal = 0;
    user_regs_struct registers = {};
  };

  char StateOf(pid_t thread) const {
    const std::optional<ProcStat> stat = folder_.OfThread(thread).Stat();
    return stat ? stat->state : 'X';
  }

  void ListNewThreads() {
    for (const pid_t id : folder_.Threads()) {
      if (!listed_.emplace(id, listed_.size()).second) continue;
      const ProcStat stat = folder_.OfThread(id).Stat().value_or(ProcStat{});
      tracees_.push_back({{id, stat.name}, stat.state == 'R'});
    }
  }

  // Quicker than another listing.
  bool IsEveryThreadKnown() const {
    const auto stopped = std::ranges::count_if(
        tracees_,
        [](const Tracee& each) { return each.thread.registers.has_value(); });
    return folder_.ThreadCount() == static_cast<size_t>(stopped);
  }

  absl::Status Stop(std::span<Tracee> group) {
    absl::Status status;
    size_t asked = 0;
    for (; asked < group.size() && status.ok(); ++asked)
      status = Interrupt(group[asked].thread);
    // Even after a refusal, since only a stopped thread can have its wait
    // restarted.
    status.Update(Await(group.first(status.ok() ? asked : asked - 1)));
    return status;
  }

  absl::Status Interrupt(ProcessThread& thread) const {
    if (ptrace(PTRACE_SEIZE, thread.id, nullptr, nullptr) == 0) {
      ptrace(PTRACE_INTERRUPT, thread.id, nullptr, nullptr);
      return absl::OkStatus();
    }
    const int error = errno;
    const char state = StateOf(thread.id);
    thread.has_exited = error == ESRCH || state == 'Z' || state == 'X';
    return thread.has_exited ? absl::OkStatus()
                             : ExplainRefusal(process_, thread.id, error);
  }

  absl::Status Await(std::span<Tracee> group) {
    int64_t last_progress = FastNanoseconds();
    for (auto next = group.begin(); next != group.end();) {
      const auto first_awaited = next;
      for (Tracee& tracee : std::span(next, group.end())) {
        if (!tracee.is_awaited()) continue;
        if (absl::Status status = Poll(tracee); !status.ok()) return status;
        if (!tracee.is_awaited()) last_progress = FastNanoseconds();
      }
      next = std::find_if(first_awaited, group.end(),
                          std::mem_fn(&Tracee::is_awaited));
      if (next == group.end()) break;
      const int64_t waited = FastNanoseconds() - last_progress;
      const auto is_runnable = [&](const Tracee& each) {
        return each.is_awaited() && StateOf(each.thread.id) == 'R';
      };
      if (waited > kPatienceWithRunnableNs ||
          (waited > kPatienceNs &&
           std::none_of(next, group.end(), is_runnable)))
        break;
      if (waited < kMillisecond) {
        sched_yield();
      } else {
        usleep(200);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Poll(Tracee& tracee) const {
    ProcessThread& thread = tracee.thread;
    siginfo_t event = {};
    // WNOWAIT leaves the signal that a thread was about to take with the
    // kernel, which delivers it if we are killed.
    const bool is_gone =
        waitid(P_PID, thread.id, &event,
               WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0;
    if (!is_gone && event.si_pid == 0) return absl::OkStatus();
    user_regs_struct& registers = tracee.registers;
    iovec place = {&registers, sizeof registers};
    thread.has_exited =
        is_gone || event.si_code != CLD_TRAPPED ||
        ptrace(PTRACE_GETREGSET, thread.id, NT_PRSTATUS, &place) != 0;
    if (thread.has_exited) return absl::OkStatus();
    if (place.iov_len != sizeof registers)
      return absl::UnimplementedError(
          "process " + std::to_string(process_) +
          " is a 32-bit program, which unspool cannot walk");
    thread.registers.emplace(registers);
    if (event.si_status >> 8 != PTRACE_EVENT_STOP)
      tracee.signal = event.si_status;
    if (RestartEndlessWait(registers))
      ptrace(PTRACE_SETREGSET, thread.id, NT_PRSTATUS, &place);
    return absl::OkStatus();
  }

  pid_t process_;
  ProcFolder folder_;
  // In /proc, threads are listed in the order that they were made.
  std::map<pid_t, size_t> listed_;
  std::vector<Tracee> tracees_;
};

// An exec waits for the tracer to reap the threads that it kills, while
// PTRACE_SEIZE waits for the exec. So another thread of ours must reap them.
void ReapKilledThreads(pid_t process) {
  constexpr int kOptions = WEXITED | WNOHANG | __WALL;
  for (const pid_t id : ProcFolder(process).Threads()) {
    siginfo_t event = {};
    // A stop is reported whatever we ask for, and must be left to the tracer.
    if (waitid(P_PID, id, &event, kOptions | WNOWAIT) == 0 &&
        event.si_pid != 0 && event.si_code != CLD_TRAPPED)
      waitid(P_PID, id, &event, kOptions);
  }
}

absl::Status Attempt(
    pid_t process,
    const std::function<void(std::span<const ProcessThread>)>& inspect) {
  std::atomic<bool> is_stopping = true;
  // Only the tracer's exit detaches a thread that has not stopped.
  auto tracer = std::async(std::launch::async, [&] {
    ProcessStop stop(process);
    absl::Status status = stop.StopAll();
    is_stopping = false;
    if (!status.ok()) return status;
    if (stop.HasLostItsThreads())
      return absl::AbortedError("process " + std::to_string(process) +
                                " calls exec too often to be stopped");
    inspect(stop.Threads());
    return status;
  });
  while (tracer.wait_for(std::chrono::milliseconds(20)) !=
         std::future_status::ready) {
    if (is_stopping) ReapKilledThreads(process);
  }
  return tracer.get();
}

}  // namespace

absl::Status WhileStopped(
    pid_t process,
    const std::function<void(std::span<const ProcessThread>)>& inspect) {
  // If we were suspended, so would the process be.
  sigset_t suspending;
  sigset_t old_mask;
  sigemptyset(&suspending);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU})
    sigaddset(&suspending, signal);
  pthread_sigmask(SIG_BLOCK, &suspending, &old_mask);
  absl::Status status;
  // A refusal may come from an exec too.
  for (int i = 0; i < kMaxAttempts; ++i) {
    status = Attempt(process, inspect);
    if (!absl::IsAborted(status) && !absl::IsPermissionDenied(status)) break;
  }
  pthread_sigmask(SIG_SETMASK, &old_mask, nullptr);
  return status;
}

}  // namespace unspool::remote
