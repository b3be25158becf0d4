// What is particular to `unspool record -e calls`.
#ifndef UNSPOOL_CLI_RECORD_CALLS_H_
#define UNSPOOL_CLI_RECORD_CALLS_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "cli/launch.h"
#include "cli/record/plan.h"

namespace unspool::cli {

class CallOptions {
 public:
  void AddTo(Usage& usage);
  bool has_any() const {
    return !included_.empty() || !excluded_.empty() || is_dry_run_;
  }
  bool is_dry_run() const { return is_dry_run_; }

  absl::StatusOr<Plan> Complete(Plan plan, const SamplerWish& wish,
                                const symbolize::Options& symbols) const;

 private:
  std::vector<std::string> included_;
  std::vector<std::string> excluded_;
  bool is_dry_run_ = false;
};

// Has the loader wait for the collector. A program that `lacks_glibc` is held
// at its start instead.
void PrepareCallsLaunch(const std::string& socket_path, bool lacks_glibc,
                        Launch& launch);

// For --dry-run. The program comes first.
std::vector<std::string> FilesOfProgram(const std::string& path);
std::vector<std::string> FilesOfProcess(pid_t process);

// Prints each function that matches, and what will become of it. Returns
// whether any will be counted.
bool ListCallTargets(const Plan& plan, std::vector<std::string> paths);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_CALLS_H_
