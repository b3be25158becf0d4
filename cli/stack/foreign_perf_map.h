// The perf map of a process that is not this one.
#ifndef UNSPOOL_CLI_STACK_FOREIGN_PERF_MAP_H_
#define UNSPOOL_CLI_STACK_FOREIGN_PERF_MAP_H_

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "base/os/file.h"
#include "cli/stack/stack_report.h"

namespace unspool::cli {

class ForeignPerfMap {
 public:
  // Opens `folder`/perf-PID.map, if it is a regular file of that user's that
  // was last changed within these seconds since 1970. Another may be an earlier
  // or a later process's, or have been planted.
  ForeignPerfMap(const std::string& folder, uint64_t process, uid_t owner,
                 int64_t earliest, int64_t latest);

  // From the lines that it had when it was opened.
  void Name(StackReport& report) const;

 private:
  File map_;
  uint64_t size_ = 0;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_STACK_FOREIGN_PERF_MAP_H_
