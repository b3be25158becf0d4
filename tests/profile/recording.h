// Records a program, and answers questions about its profile.
#ifndef UNSPOOL_TESTS_PROFILE_RECORDING_H_
#define UNSPOOL_TESTS_PROFILE_RECORDING_H_

#include <string>
#include <vector>

#include "profile/profile.h"
#include "tests/support/command.h"

namespace unspool::test {

inline constexpr char kPrograms[] = "tests/profile/workloads/programs";

class Recorded {
 public:
  // Throws if the file is no profile.
  explicit Recorded(const std::string& path);

  // The weight of the stacks in which a function's name has `text`.
  double WeightOf(const std::string& text) const;
  // The same, in percent of all.
  double ShareOf(const std::string& text) const {
    return 100 * WeightOf(text) / static_cast<double>(profile.TotalWeight());
  }
  // In percent of the weight.
  double CompleteShare() const;

  // "ROOT;...;LEAF"
  std::string StackOf(const profile::Sample& sample) const;

  profile::Profile profile;
};

struct Recording : Recorded {
  std::string path;
  Outcome outcome;
};

// `arguments` follow "unspool record -o PATH".
Recording Record(std::vector<std::string> arguments,
                 const RunOptions& options = {});

// What "go tool pprof ARGUMENTS" prints in `folder`.
std::string GoPprof(const std::string& folder, const std::string& arguments);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_PROFILE_RECORDING_H_
