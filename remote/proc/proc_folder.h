// Reads what /proc says of another process, or of one of its threads. Whatever
// is gone or forbidden comes back empty.
#ifndef UNSPOOL_REMOTE_PROC_PROC_FOLDER_H_
#define UNSPOOL_REMOTE_PROC_PROC_FOLDER_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "remote/mapping.h"
#include "remote/proc/cpu_time.h"

namespace unspool::remote {

struct ProcStat {
  std::string name;
  // Such as R for running, or Z for a zombie.
  char state = 'X';
  bool is_forked_without_exec = false;
  CpuTime own;
  // Of the descendants that have been waited for.
  CpuTime children;
  // By CLOCK_REALTIME.
  int64_t start_ns = 0;
};

class ProcStatus {
 public:
  explicit ProcStatus(std::string text) : text_(std::move(text)) {}

  // The words after "NAME:".
  std::vector<std::string_view> Field(std::string_view name) const;
  // The last of them.
  std::optional<uint64_t> Number(std::string_view name) const;
  // For a mask such as SigBlk.
  std::optional<bool> HasSignal(std::string_view name, int signal) const;

 private:
  std::string text_;
};

class ProcFolder {
 public:
  explicit ProcFolder(pid_t process);

  ProcFolder OfThread(pid_t thread) const;
  // Once the first thread has exited, only the folders of the others show the
  // process's memory and files.
  ProcFolder OfLiveThread() const;

  std::string PathOf(std::string_view name) const;
  std::string Read(std::string_view name) const;
  std::string ReadLink(std::string_view name) const;

  std::optional<ProcStat> Stat() const;
  ProcStatus Status() const { return ProcStatus(Read("status")); }
  // In order of address.
  std::vector<Mapping> Mappings() const;
  std::vector<pid_t> Threads() const;
  size_t ThreadCount() const;
  // Of a thread. Needs CONFIG_PROC_CHILDREN.
  std::vector<pid_t> Children() const;

 private:
  // Empty if /proc is of another PID namespace, where IDs mean other processes.
  std::string path_;
};

// For an ID that the user gives, which may be a thread's. It must not be our
// own.
absl::StatusOr<pid_t> FindProcess(pid_t id);

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_PROC_PROC_FOLDER_H_
