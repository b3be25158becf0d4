// Turns the records of one process into a profile, in bounded memory.
#ifndef UNSPOOL_PROFILE_COLLECT_BUILDER_H_
#define UNSPOOL_PROFILE_COLLECT_BUILDER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "profile/collect/code_table.h"
#include "profile/collect/heap_ledger.h"
#include "profile/collect/statistics.h"
#include "profile/profile.h"

namespace unspool::profile {

// What a sampler outside the process knows of a sample besides.
struct SampleRemarks {
  // Why the walk ended, in place of the words for its unspool_end.
  std::string_view cut_off = {};
  // A frame for the root, such as "[waiting]".
  std::string_view state = {};
};

class Builder {
 public:
  // Half is for stacks and half for code.
  static constexpr size_t kMaxBytes = 256 << 20;

  // `start` has all but the samples. If it has sample types, it is from
  // BlankHeapProfile.
  Builder(Profile start, uint32_t process_id, bool touches_memory,
          size_t max_bytes = kMaxBytes);

  void Add(RecordType type, std::string_view bytes);

  // For a heap profile: as exec does.
  void FreeAllocations() {
    if (heap_) heap_->FreeAll();
  }
  // For a heap profile: leaves out all that has been allocated so far.
  void ForgetAllocations() {
    if (heap_) heap_->Clear();
  }

  // For a sampler that has no ring. It announces its code to the table.
  CodeTable& code() { return code_; }
  void AddSample(const SampleRecord& sample,
                 const std::optional<MachineRecord>& machine,
                 std::span<const FrameRecord> frames,
                 const SampleRemarks& remarks = {}) {
    AddSampleAt(0, sample, machine, frames, remarks);
  }

  // From now on, stacks stand on a frame with this name, or else with their
  // thread's.
  void SetRoot(std::string name) { root_ = std::move(name); }

  // After exec, call these before and after the last records of the earlier
  // image are added.
  void EndImage() { code_.EndImage(); }
  void BeginImage();

  Statistics& statistics() { return statistics_; }
  bool has_samples() const { return !stacks_.empty(); }

  // Call it once, last.
  Profile Finish(const Lookup& lookup);
  // The profile so far. Records may be added while `lookup` runs.
  Profile Snapshot(const Lookup& lookup);

 private:
  struct Totals {
    uint64_t count = 0;
    uint64_t weight = 0;
    // Stacks are numbered as they come.
    uint32_t number = 0;
  };

  // These return the number of the stack.
  std::optional<uint32_t> AddSample(std::string_view bytes);
  uint32_t AddSampleAt(uint64_t time, const SampleRecord& sample,
                       const std::optional<MachineRecord>& machine,
                       std::span<const FrameRecord> frames,
                       const SampleRemarks& remarks);
  void AddAllocation(std::string_view bytes);
  void AppendSample(uint32_t thread, std::vector<uint32_t> locations,
                    const Totals& totals, Profile& profile) const;
  void Complete(Profile& profile, const Lookup& lookup) const;
  void AddDataAddress(const SampleRecord& sample, const MachineRecord& machine,
                      Location& leaf);
  uint32_t ThreadOf(const SampleRecord& sample);

  Profile profile_;
  bool touches_memory_;
  std::optional<std::string> root_;
  size_t bytes_left_;
  CodeTable code_;
  Statistics statistics_;
  absl::flat_hash_map<std::pair<uint32_t, std::string>, uint32_t> threads_;
  // By thread and locations.
  absl::flat_hash_map<std::pair<uint32_t, std::vector<uint32_t>>, Totals>
      stacks_;
  std::optional<HeapLedger> heap_;
  // By stack ID, one more than the stack's number, or 0.
  std::vector<uint32_t> stacks_by_id_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_BUILDER_H_
