// Turns the records of one process into a profile, in bounded memory.
#ifndef UNSPOOL_PROFILE_COLLECT_BUILDER_H_
#define UNSPOOL_PROFILE_COLLECT_BUILDER_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "profile/collect/code_table.h"
#include "profile/collect/coverage.h"
#include "profile/profile.h"

namespace unspool::profile {

// What only the recording knows.
struct Statistics {
  uint64_t lost_samples = 0;
  uint64_t missed_threads = 0;
  uint64_t timer_threads = 0;
  bool was_ring_damaged = false;
  // Of the samples that have a guessed frame.
  uint64_t guessed_weight = 0;
  // These count samples.
  uint64_t shortened = 0;
  uint64_t compared_addresses = 0;
  uint64_t agreeing_addresses = 0;
  // By the nanoseconds that the handler took, to eight binary digits.
  std::map<uint64_t, uint64_t> costs;
  Coverage coverage;
};

class Builder {
 public:
  // Half is for stacks and half for code.
  static constexpr size_t kMaxBytes = 256 << 20;

  // `start` has all but the samples.
  Builder(Profile start, uint32_t process_id, bool touches_memory,
          size_t max_bytes = kMaxBytes);

  void Add(RecordType type, std::string_view bytes);

  // After exec, call these before and after the last records of the earlier
  // image are added.
  void EndImage() { code_.EndImage(); }
  void BeginImage() { code_.BeginImage(); }

  Statistics& statistics() { return statistics_; }
  bool has_samples() const { return !stacks_.empty(); }

  // Call it once, last.
  Profile Finish(const Lookup& lookup);

 private:
  struct Totals {
    uint64_t count = 0;
    uint64_t weight = 0;
  };

  void AddSample(std::string_view bytes);
  void AddDataAddress(const SampleRecord& sample, const MachineRecord& machine,
                      Location& leaf);
  uint32_t ThreadOf(const SampleRecord& sample);

  Profile profile_;
  bool touches_memory_;
  size_t bytes_left_;
  CodeTable code_;
  Statistics statistics_;
  absl::flat_hash_map<std::pair<uint32_t, std::string>, uint32_t> threads_;
  // By thread and locations.
  absl::flat_hash_map<std::pair<uint32_t, std::vector<uint32_t>>, Totals>
      stacks_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_BUILDER_H_
