#include "profile/difference.h"

#include <algorithm>

namespace unspool::profile {

void MakeBaseline(Profile& profile) {
  for (std::vector<Label>& labels : profile.label_sets)
    labels.push_back(BaseLabel());
  for (Sample& sample : profile.samples) {
    sample.is_negative = !sample.is_negative && sample.weight != 0;
    sample.count = 0;
    for (int64_t& value : sample.values) value = -value;
  }
}

std::optional<Profile> WithBaselineBeside(const Profile& difference) {
  Profile profile = difference;
  profile.sample_types = {{kBaselineType, profile.unit},
                          {profile.event, profile.unit}};
  for (Sample& sample : profile.samples) {
    const bool is_base =
        std::ranges::count(profile.label_sets[sample.label_set], BaseLabel()) !=
        0;
    if (is_base != sample.is_negative && sample.weight != 0)
      return std::nullopt;
    const auto weight = static_cast<int64_t>(sample.weight);
    sample.values = {is_base ? weight : 0, is_base ? 0 : weight};
  }
  profile.ChooseSampleType(1);
  return profile;
}

bool HasBaselineBeside(const Profile& profile) {
  return profile.sample_types ==
             std::vector<ValueType>{{kBaselineType, profile.unit},
                                    {profile.event, profile.unit}} &&
         std::ranges::all_of(profile.samples, [](const Sample& sample) {
           return sample.values[0] >= 0;
         });
}

}  // namespace unspool::profile
