// Gathers the samples of a program and its children, and writes their profiles.
// It is a process of its own, so it outlives whatever ends them.
#ifndef UNSPOOL_CLI_RECORD_COLLECTOR_H_
#define UNSPOOL_CLI_RECORD_COLLECTOR_H_

#include <sys/types.h>

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "cli/record/listener.h"
#include "cli/record/namer.h"
#include "cli/record/plan.h"
#include "cli/record/process_watch.h"
#include "cli/record/profile_files.h"
#include "profile/calls/counter.h"
#include "profile/collect/builder.h"
#include "profile/merger.h"
#include "profile/outside/replay.h"
#include "profile/outside/sampler.h"

namespace unspool::cli {

class Collector {
 public:
  struct Result {
    // Lines that are safe to print.
    std::string summary;
    absl::Status status;
    bool has_files_of_children = false;
  };

  // `listener` is null for the outside sampler, unless a loader is to call.
  // Samples before `begin_ns`, by CLOCK_MONOTONIC, are left out.
  Collector(Plan plan, std::unique_ptr<Listener> listener,
            const symbolize::Options& options, int64_t begin_ns = 0);

  // What tells a process to report here.
  std::string ConfigText() const;

  // Null for the inside sampler. Have it follow the main process before that is
  // set.
  profile::OutsideSampler* outside() { return outside_.get(); }

  // It gets the plan's own path.
  void SetMainProcess(pid_t process, Origin origin);

  // Call it while the main process is a zombie, whose times can still be read.
  void NoteEndOfMainProcess();

  // For a process that has loaded code and is held, when calls are counted.
  void SetTraps(pid_t process);

  // For a heap profile: one for each process, with a summary on standard error.
  void WriteSnapshots();
  int snapshot_signal() const { return plan_.snapshot_signal; }

  std::chrono::milliseconds poll_interval() const;
  // Waits until it is time to poll.
  void Wait() const;

  // Reads what has come. Returns the connection of the main process if that has
  // asked to finish.
  std::unique_ptr<File> Poll();

  // Whether any that it samples is still running.
  bool HasProcesses() const;

  Result Finish();

 private:
  struct Process {
    ProcessWatch watch;
    std::string program = {};
    // Null until a sampler has started in a child.
    std::unique_ptr<profile::Builder> builder = nullptr;
    // After exec it gets another.
    std::shared_ptr<profile::Ring> ring = nullptr;
    uint64_t position = 0;
    // Only the main process's ring is kept in memory whole.
    bool is_main = false;
    int64_t start_ns = 0;
    // These are for a heap profile.
    uint32_t snapshots_served = 0;
    bool is_allocator_hidden = false;
    bool has_unseen_image = false;
  };

  Process& ProcessOf(pid_t id);
  void StartProfile(pid_t id, Process& process);
  void Greet(const Visit& visit);
  void NoteEarlierChildren();
  void Scan();
  void Drain(Process& process);
  void DrainAll();
  void CloseRing(Process& process, bool has_ended);
  void WriteSnapshot(pid_t id, Process& process);
  void Describe(const Process& process, profile::Profile& profile);
  void PollOutside();
  void Begin();
  void ReplayOutside();
  void CloseEnded(pid_t id);
  profile::Profile MakeProfile(Process& process);
  void SumChildren(Process& main);
  void Close(pid_t id, Process& process);
  void Merge(pid_t id, profile::Profile profile,
             const profile::Statistics& statistics);
  void WriteMain(Process& main, profile::Profile profile,
                 profile::Statistics statistics);

  Plan plan_;
  std::unique_ptr<Listener> listener_;
  Namer namer_;
  ProfileFiles files_{plan_};
  std::unique_ptr<profile::OutsideSampler> outside_;
  std::optional<profile::Replay> replay_;
  std::optional<profile::CallCounter> calls_;
  // How many bytes the last poll found in the rings.
  uint64_t drained_ = 0;
  // 0 once that time has come.
  int64_t begin_ns_;
  // By CLOCK_REALTIME.
  int64_t start_ns_ = 0;
  pid_t main_process_ = 0;
  Origin origin_ = Origin::kPreloaded;
  std::map<pid_t, Process> processes_;
  // Those that the program had before unspool_profile_start.
  std::set<pid_t> earlier_children_;
  profile::ChildCoverage children_;
  int64_t next_scan_ns_ = 0;
  // For a plan that merges.
  profile::Merger merger_;
  profile::Statistics merged_statistics_;
  size_t merged_count_ = 0;
};

// Whether it exists and is no zombie.
bool IsRunning(pid_t process);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_COLLECTOR_H_
