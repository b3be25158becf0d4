#include "profile/format/call_tree.h"

namespace unspool::profile {

CallTree::CallTree(const Profile& profile) {
  using Numbers = std::map<std::pair<std::string, Kind>, uint32_t>;
  Numbers numbers;
  // Outermost first.
  std::vector<std::vector<Numbers::iterator>> functions_at(
      profile.locations.size());
  for (size_t i = 0; i < profile.locations.size(); ++i) {
    const Location& location = profile.locations[i];
    for (std::vector<std::string> names = profile.NamesAt(location);
         !names.empty(); names.pop_back()) {
      const bool is_cut_off =
          !location.mapping && names.back().starts_with(kCutOffPrefix);
      const Kind kind = is_cut_off                      ? Kind::kCutOff
                        : profile.IsGenerated(location) ? Kind::kGenerated
                                                        : Kind::kNative;
      functions_at[i].push_back(
          numbers.try_emplace({names.back(), kind}).first);
    }
  }
  for (auto& [function, number] : numbers) {
    number = functions.size();
    functions.push_back({function.first, function.second});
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
        node = child->second;
        if (is_new) nodes.push_back({function->second});
        nodes[node].total += weight;
      }
    }
    nodes[node].self += weight;
  }
}

}  // namespace unspool::profile
