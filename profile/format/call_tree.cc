#include "profile/format/call_tree.h"

#include <utility>

namespace unspool::profile {

namespace {

CallTree::Kind KindOf(const Profile& profile, const Location& location,
                      const std::string& name) {
  using Kind = CallTree::Kind;
  if (!location.mapping && name.starts_with(kCutOffPrefix))
    return Kind::kCutOff;
  if (profile.IsInKernel(location)) return Kind::kKernel;
  return profile.IsGenerated(location) ? Kind::kGenerated : Kind::kNative;
}

}  // namespace

CallTree::CallTree(const Profile& profile, Grain grain) {
  using Numbers = std::map<Function, uint32_t>;
  Numbers numbers;
  // Outermost first.
  std::vector<std::vector<Numbers::iterator>> functions_at(
      profile.locations.size());
  for (size_t i = 0; i < profile.locations.size(); ++i) {
    const Location& location = profile.locations[i];
    for (std::vector<std::string> names = profile.NamesAt(location);
         !names.empty(); names.pop_back()) {
      Function function = {names.back(),
                           KindOf(profile, location, names.back())};
      if (grain == Grain::kLines && !location.places.empty()) {
        function.file = location.places[names.size() - 1].file;
        function.line = location.places[names.size() - 1].line;
      }
      functions_at[i].push_back(numbers.try_emplace(std::move(function)).first);
    }
  }
  for (auto& [function, number] : numbers) {
    number = functions.size();
    functions.push_back(function);
  }

  for (const Sample& sample : profile.samples) {
    const int64_t weight = sample.signed_weight();
    uint32_t node = 0;
    nodes[0].total += weight;
    for (auto location = sample.locations.rbegin();
         location != sample.locations.rend(); ++location) {
      for (const auto& function : functions_at[*location]) {
        const auto [child, is_new] =
            nodes[node].children.try_emplace(function->second, nodes.size());
        const uint32_t parent = std::exchange(node, child->second);
        if (is_new) nodes.push_back({function->second, parent});
        nodes[node].total += weight;
      }
    }
    nodes[node].self += weight;
    leaves.push_back(node);
  }
}

}  // namespace unspool::profile
