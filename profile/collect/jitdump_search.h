// Looks for the jitdump of a running process. Each runtime has its own place
// for one, but all map it.
#ifndef UNSPOOL_PROFILE_COLLECT_JITDUMP_SEARCH_H_
#define UNSPOOL_PROFILE_COLLECT_JITDUMP_SEARCH_H_

#include <sys/types.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/os/clock.h"
#include "profile/collect/jitdump_log.h"
#include "remote/proc/proc_folder.h"

namespace unspool::profile {

class JitdumpSearch {
 public:
  // Null if it has none yet. It looks less often as time goes by, since most
  // processes have none.
  std::unique_ptr<JitdumpLog> Find(pid_t process) {
    if (FastNanoseconds() < next_ns_) return nullptr;
    pause_ns_ = std::min(2 * pause_ns_, kSecond / 2);
    next_ns_ = FastNanoseconds() + pause_ns_;
    const remote::ProcFolder folder(process);
    // A forked child still maps its parent's.
    const std::string name = absl::StrCat(
        "/jit-", folder.Status().Number("NSpid").value_or(process), ".dump");
    const remote::ProcFolder live = folder.OfLiveThread();
    for (const remote::Mapping& mapping : live.Mappings()) {
      if (!mapping.path.ends_with(name)) continue;
      auto log = std::make_unique<JitdumpLog>();
      if (log->Open(live.PathOf("root") + mapping.path, geteuid()).ok() ||
          log->Open(mapping.path, geteuid()).ok())
        return log;
    }
    return nullptr;
  }

 private:
  int64_t next_ns_ = 0;
  int64_t pause_ns_ = 5 * kMillisecond;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_JITDUMP_SEARCH_H_
