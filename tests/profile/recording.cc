#include "tests/profile/recording.h"

#include <stdexcept>

#include "profile/format/files.h"

namespace unspool::test {

Recorded::Recorded(const std::string& path) {
  auto parsed = profile::Parse(ReadFile(path));
  if (!parsed.ok()) throw std::runtime_error(parsed.status().ToString());
  profile = *std::move(parsed);
}

std::string Recorded::StackOf(const profile::Sample& sample) const {
  std::string stack;
  for (auto location = sample.locations.rbegin();
       location != sample.locations.rend(); ++location) {
    for (auto names = profile.NamesAt(profile.locations[*location]);
         !names.empty(); names.pop_back()) {
      stack += (stack.empty() ? "" : ";") + names.back();
    }
  }
  return stack;
}

double Recorded::WeightOf(const std::string& text) const {
  uint64_t weight = 0;
  for (const profile::Sample& sample : profile.samples)
    weight +=
        StackOf(sample).find(text) != std::string::npos ? sample.weight : 0;
  return static_cast<double>(weight);
}

double Recorded::CompleteShare() const {
  return 100 - ShareOf(std::string(profile::kCutOffPrefix));
}

Recording Record(std::vector<std::string> arguments,
                 const RunOptions& options) {
  const std::string path = MakeFolder() + "/profile.pb.gz";
  arguments.insert(arguments.begin(), {"record", "-o", path});
  const Outcome outcome = RunUnspool(arguments, options);
  if (outcome.errors.find("unspool: wrote") == std::string::npos)
    throw std::runtime_error(outcome.errors);
  return {Recorded(path), path, outcome};
}

std::string GoPprof(const std::string& folder, const std::string& arguments) {
  return Shell(folder, "HOME=$PWD GOTOOLCHAIN=local go tool pprof " +
                           arguments + " 2>&1");
}

}  // namespace unspool::test
