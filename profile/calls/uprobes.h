// Defines uprobes through tracefs, and removes them again. One does nothing
// until a perf event is opened on it, and then only in that event's processes.
//
// perf's own uprobe source cannot serve. If its event is inherited, the kernel
// reads the file's path from the memory of the process that forks, and fails
// the fork.
#ifndef UNSPOOL_PROFILE_CALLS_UPROBES_H_
#define UNSPOOL_PROFILE_CALLS_UPROBES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/os/file.h"

namespace unspool::profile {

class Uprobes {
 public:
  Uprobes();
  // Their events must have been closed.
  ~Uprobes();
  Uprobes(const Uprobes&) = delete;
  Uprobes& operator=(const Uprobes&) = delete;

  bool is_allowed() const { return definitions_.descriptor() >= 0; }

  // Returns the ID of one tracepoint for all these places, or else sets errno.
  // `path` has no spaces.
  std::optional<uint64_t> Define(const std::string& path,
                                 const std::vector<uint64_t>& file_offsets);

 private:
  std::string NameOf(size_t number) const;
  bool Write(const std::string& command) const;

  File tracefs_;
  File definitions_;
  // All processes share the names.
  std::string group_;
  size_t count_ = 0;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_CALLS_UPROBES_H_
