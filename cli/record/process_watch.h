// Watches a process from outside for CPU time that brings no samples, and looks
// for the reason while the process is still there to be asked.
#ifndef UNSPOOL_CLI_RECORD_PROCESS_WATCH_H_
#define UNSPOOL_CLI_RECORD_PROCESS_WATCH_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/record/obstacles.h"
#include "cli/record/thread_log.h"
#include "profile/collect/coverage.h"
#include "profile/inside/config.h"
#include "remote/proc/proc_folder.h"

namespace unspool::cli {

class ProcessWatch {
 public:
  // `config` must outlive this.
  ProcessWatch(pid_t process, const profile::Config& config, Origin origin);

  // For the caller of unspool_profile_start. Leaves out the time that it and
  // its children have used so far.
  void StartNow();

  // A sampler has started, with a ring in the file that has this inode.
  void BeginImage(uint64_t ring_inode);
  bool has_had_sampler() const { return has_had_sampler_; }

  void Add(profile::RecordType type, std::string_view bytes) {
    log_.Add(type, bytes);
  }
  // The ring has had no room for something.
  void NoteLoss() { has_lost_records_ = true; }

  // Takes one system call if the process has not run. It works for a zombie.
  void ReadClock();
  // The same, but later calls change nothing.
  void ReadClockForLastTime();

  // Reads a few files for each thread if the process has run since the last
  // scan. Returns the children that it then finds. Read the ring first.
  std::vector<pid_t> Scan();

  // "'NAME' (PID)"
  std::string name() const;
  // Of the descendants that it has waited for.
  remote::CpuTime children_time() const {
    return children_time_.Since(children_baseline_);
  }

  // Call it once, last.
  profile::Coverage Finish();

 private:
  // Time in which no sample has come.
  struct Silence {
    remote::CpuTime length;
    // What the length was when the reason was last looked for.
    remote::CpuTime examined_at;
    std::string reason;

    bool IsDue(int64_t least_ns) const;
  };

  struct Thread {
    // In the process's own PID namespace.
    uint32_t inner_id = 0;
    std::string name = {};
    remote::CpuTime time = {};
    remote::CpuTime heard_at = {};
    ThreadLog::Entry heard = {};
    Silence silence = {};
  };

  void ReadStat();
  uint32_t InnerIdOf(pid_t thread) const;
  void ScanThreads(const std::vector<pid_t>& ids);
  // Returns false if it finds that the sampler's image has gone.
  bool ScanThread(pid_t id, Thread& thread);
  std::string ObstacleOfThread(pid_t id, const Thread& thread) const;
  bool HasLeftImage() const;
  void EndSilence(Thread& thread, uint64_t accounted_ns);
  void EndImage();
  void ScanWithoutSampler();
  void EndTimeWithoutSampler(remote::CpuTime end);

  pid_t process_;
  remote::ProcFolder folder_;
  const profile::Config& config_;
  Origin origin_;
  std::string name_;
  profile::Coverage coverage_;

  // These are readings of the process's clock.
  remote::CpuTime baseline_, time_, scanned_at_;
  remote::CpuTime children_baseline_, children_time_;
  bool is_clock_stopped_ = false;

  bool has_had_sampler_ = false;
  // Empty while no sampler runs.
  std::optional<uint64_t> ring_inode_;
  bool can_stop_sampler_ = false;
  // It differs after exec.
  std::string auxiliary_vector_;
  bool has_own_pid_namespace_ = false;
  bool has_checked_image_ = false;
  bool has_lost_records_ = false;
  ThreadLog log_;
  std::map<pid_t, Thread> threads_;

  // While no sampler runs: the program, and since when it has run.
  std::string program_;
  remote::CpuTime program_start_;
  Silence program_silence_;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_PROCESS_WATCH_H_
