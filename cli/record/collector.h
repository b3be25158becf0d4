// Gathers the samples of a program and its children, and writes their profiles.
// It is a process of its own, so it outlives whatever ends them.
#ifndef UNSPOOL_CLI_RECORD_COLLECTOR_H_
#define UNSPOOL_CLI_RECORD_COLLECTOR_H_

#include <sys/types.h>

#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "cli/record/listener.h"
#include "cli/record/plan.h"
#include "cli/symbolize/isolated_symbolizer.h"
#include "profile/builder.h"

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
  void SetMainProcess(pid_t process);

  // Reads what has come. Returns the connection of the main process if that has
  // asked to finish.
  std::unique_ptr<File> Poll();

  Result Finish();

 private:
  struct Process {
    std::string program;
    std::unique_ptr<profile::Builder> builder;
    // After exec it gets another.
    std::shared_ptr<profile::Ring> ring = nullptr;
    uint64_t position = 0;
    int64_t start_ns = 0;
  };

  Process& ProcessOf(pid_t id);
  void Drain(Process& process);
  void CloseRing(Process& process);
  void Write(pid_t id, Process& process);

  Plan plan_;
  std::unique_ptr<Listener> listener_;
  IsolatedSymbolizer symbolizer_;
  pid_t main_process_ = 0;
  std::map<pid_t, Process> processes_;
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
