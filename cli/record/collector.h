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
#include "cli/record/plan.h"
#include "cli/record/process_watch.h"
#include "cli/symbolize/isolated_symbolizer.h"
#include "profile/collect/builder.h"

namespace unspool::cli {

class Collector {
 public:
  // A ring holds far more than comes in this time.
  static constexpr std::chrono::milliseconds kPollInterval{20};

  struct Result {
    // Lines that are safe to print.
    std::string summary;
    absl::Status status;
  };

  Collector(Plan plan, std::unique_ptr<Listener> listener,
            const symbolize::Options& options);

  // What tells a process to report here.
  std::string ConfigText() const;

  // It gets the plan's own path.
  void SetMainProcess(pid_t process, Origin origin);

  // Call it while the main process is a zombie, whose times can still be read.
  void NoteEndOfMainProcess();

  // Waits until it is time to poll.
  void Wait() const;

  // Reads what has come. Returns the connection of the main process if that has
  // asked to finish.
  std::unique_ptr<File> Poll();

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
    int64_t start_ns = 0;
  };

  Process& ProcessOf(pid_t id);
  void StartProfile(pid_t id, Process& process);
  void Greet(const Visit& visit);
  void NoteEarlierChildren();
  void Scan();
  void Drain(Process& process);
  void CloseRing(Process& process);
  symbolize::Answer Symbolize(const Request& request);
  profile::Profile MakeProfile(Process& process);
  void AccountForChildren(Process& main, profile::Profile& profile);
  void Close(pid_t id, Process& process);
  void Write(pid_t id, const profile::Profile& profile,
             const profile::Statistics& statistics);

  Plan plan_;
  std::unique_ptr<Listener> listener_;
  symbolize::Options symbol_options_;
  std::optional<IsolatedSymbolizer> symbolizer_;
  // Of the files with no build ID that it has been asked about, by path.
  std::map<std::string, uint64_t> symbolized_stamps_;
  pid_t main_process_ = 0;
  Origin origin_ = Origin::kPreloaded;
  std::map<pid_t, Process> processes_;
  // Those that the program had before unspool_profile_start.
  std::set<pid_t> earlier_children_;
  profile::ChildCoverage children_;
  int64_t next_scan_ns_ = 0;
  // How many files each ID has had, since IDs are used again.
  std::map<pid_t, int> file_counts_;
  // The summary of each of the children with the most samples.
  std::multimap<uint64_t, std::string, std::greater<>> largest_children_;
  size_t child_count_ = 0;
  Result result_;
};

// Whether it exists and is no zombie.
bool IsRunning(pid_t process);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_COLLECTOR_H_
