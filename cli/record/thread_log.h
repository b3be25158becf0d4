// What the sampler of one image has said of each of its threads.
#ifndef UNSPOOL_CLI_RECORD_THREAD_LOG_H_
#define UNSPOOL_CLI_RECORD_THREAD_LOG_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "profile/inside/records.h"

namespace unspool::cli {

class ThreadLog {
 public:
  struct Entry {
    uint64_t sample_count = 0;
    // The weights and the handler's time, which may wrap around.
    uint64_t accounted = 0;
    std::optional<profile::ThreadState> state = {};
  };

  // Takes any record of the ring.
  void Add(profile::RecordType type, std::string_view bytes);

  // By the ID in the process's own PID namespace.
  Entry Of(uint32_t thread) const;

  // Whether a thread with no state is one that the sampler does not know.
  bool is_complete() const { return has_states_ && !has_overflowed_; }

  // How many threads are in each state other than kSampled, or ended in it.
  std::map<profile::ThreadState, uint64_t> CountUnsampled() const;

 private:
  // Null if there is no room.
  Entry* Find(uint32_t thread);

  absl::flat_hash_map<uint32_t, Entry> entries_;
  bool has_states_ = false;
  bool has_overflowed_ = false;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_THREAD_LOG_H_
