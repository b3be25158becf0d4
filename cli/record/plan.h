// From the options of a recording to what will be sampled, and how.
#ifndef UNSPOOL_CLI_RECORD_PLAN_H_
#define UNSPOOL_CLI_RECORD_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "profile/calls/targets.h"
#include "profile/inside/config.h"
#include "profile/outside/event_rings.h"
#include "profile/profile.h"

namespace unspool::cli {

struct Plan {
  std::string output_path;
  // All but its socket.
  profile::Config config;
  // What each profile starts as.
  profile::Profile blank;
  // What to say before the program starts, or "".
  std::string warning = {};
  // Set if the kernel takes the samples. `config` then only says what they
  // count.
  std::optional<profile::OutsideConfig> outside = {};
  // Which sampler and why, for the summary.
  std::string sampler = {};
  bool merges = false;
  // For a heap profile, or 0.
  int snapshot_signal = 0;
  // Set if calls are counted.
  std::optional<profile::CallChoice> calls = {};
};

struct SamplerWish {
  // "inside", "outside", or "" to leave the choice to the plan.
  std::string name = "inside";
  bool has_kernel = false;
  // Why the inside one cannot serve, or "".
  std::string obstacle = {};
};

class RecordOptions {
 public:
  void AddTo(Usage& usage);

  // Tries the event and the path. Fails with InvalidArgument for a bad option,
  // and with Unimplemented for an event that cannot be counted here.
  absl::StatusOr<Plan> MakePlan(const SamplerWish& wish = {}) const;

  const std::string& event() const { return event_; }
  // The start of a plan for "heap" or "calls", which have no rate.
  absl::StatusOr<Plan> MakeBarePlan() const;

 private:
  static constexpr int64_t kUnset = INT64_MIN;

  std::string event_ = "cpu";
  std::string output_path_ = "unspool.pb.gz";
  int64_t frequency_ = kUnset;
  double max_overhead_percent_ = kUnset;
};

// Fails with Unimplemented if the kernel cannot take samples for us at all.
absl::Status TryOutsideSampler(const char* event,
                               const profile::OutsideConfig& config);

// For --help.
std::string ListOfEvents();

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_PLAN_H_
