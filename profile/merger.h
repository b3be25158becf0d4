// Adds profiles up.
#ifndef UNSPOOL_PROFILE_MERGER_H_
#define UNSPOOL_PROFILE_MERGER_H_

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "profile/profile.h"

namespace unspool::profile {

// Code that is loaded at several addresses is kept once, at the first. Beyond
// 10,000 threads or sets of labels, new ones lose theirs.
class Merger {
 public:
  // Changes nothing if it counts something else than those before it.
  absl::Status Add(Profile part);

  // Call it once, last.
  Profile Take() { return std::move(sum_); }

 private:
  void TakeHeading(const Profile& part);
  uint32_t AddMapping(const Mapping& mapping);
  uint32_t AddLocation(Location location);
  uint32_t AddThread(const Thread& thread);
  uint32_t AddLabels(const std::vector<Label>& labels);
  uint32_t AddLabelsAnyway(const std::vector<Label>& labels);
  void AddSample(Sample sample);

  bool is_empty_ = true;
  Profile sum_;
  // For each sample type, and then for the weights.
  std::vector<double> magnitudes_;
  absl::flat_hash_map<std::tuple<std::string, std::string, uint64_t, uint64_t>,
                      uint32_t>
      mappings_;
  // By hash.
  absl::flat_hash_map<uint64_t, uint32_t> locations_;
  absl::flat_hash_map<uint64_t, size_t> samples_;
  absl::flat_hash_map<std::pair<uint32_t, std::string>, uint32_t> threads_ = {
      {{0, ""}, 0}};
  std::map<std::vector<Label>, uint32_t> label_sets_ = {{{}, 0}};
};

// Gives each sample the labels of that process, unless it has some. The ID may
// be 0.
void LabelProcess(Profile& profile, uint32_t process_id);

// If some stacks stand on their program's name, as in a merged recording, puts
// the others on theirs. Otherwise the same calls would not add up.
void RootAlike(Profile& profile);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_MERGER_H_
