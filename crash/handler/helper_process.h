// Runs the helper under a time limit. Signal-safe: fork would take malloc's
// locks, and posix_spawn allocates.
#ifndef UNSPOOL_CRASH_HANDLER_HELPER_PROCESS_H_
#define UNSPOOL_CRASH_HANDLER_HELPER_PROCESS_H_

#include "base/os/file.h"
#include "crash/handler/settings.h"

namespace unspool::crash {

// Its input and output are files in memory, so neither side can block the
// other.
class HelperProcess {
 public:
  // These return 0 or an errno value. ETIMEDOUT says that it had to be killed,
  // and ESTALE that its file is not the one that was checked.
  int OpenFiles();
  int Run(const Settings& settings);

  const File& input() const { return input_; }
  const File& output() const { return output_; }

 private:
  File input_;
  File output_;
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_HELPER_PROCESS_H_
