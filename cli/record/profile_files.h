// Writes a recording's profiles, and gathers their summaries.
#ifndef UNSPOOL_CLI_RECORD_PROFILE_FILES_H_
#define UNSPOOL_CLI_RECORD_PROFILE_FILES_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "cli/record/plan.h"
#include "profile/collect/statistics.h"

namespace unspool::cli {

class ProfileFiles {
 public:
  // `plan` must outlive this.
  explicit ProfileFiles(const Plan& plan) : plan_(plan) {}

  // `process_count` is of those that have been merged into it.
  void WriteMain(const profile::Profile& profile,
                 const profile::Statistics& statistics, size_t process_count);
  void WriteChild(pid_t id, const profile::Profile& profile,
                  const profile::Statistics& statistics);
  // Returns its summary, or why it could not be written, as safe lines.
  std::string WriteSnapshot(pid_t id, const profile::Profile& profile,
                            const profile::Statistics& statistics);

  // Lines that are safe to print.
  std::string Summary() const;
  size_t child_count() const { return child_count_; }
  // The first failure.
  const absl::Status& status() const { return status_; }

 private:
  bool Save(const profile::Profile& profile, const std::string& path);

  const Plan& plan_;
  absl::Status status_;
  std::string main_summary_;
  // How many files each ID has had, since IDs are used again.
  std::map<pid_t, int> file_counts_;
  // The summary of each of the children with the most samples.
  std::multimap<uint64_t, std::string, std::greater<>> largest_children_;
  size_t child_count_ = 0;
  size_t snapshot_count_ = 0;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_PROFILE_FILES_H_
