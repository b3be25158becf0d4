#include "profile/selection.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text/short_name.h"

namespace unspool::profile {
namespace {

absl::Status NoneIs(const std::string& kind, const std::string& wanted,
                    std::vector<std::string> choices) {
  constexpr size_t kMaxListed = 12;
  if (choices.size() > kMaxListed) {
    choices.resize(kMaxListed);
    choices.emplace_back("...");
  }
  return absl::NotFoundError(absl::StrCat(
      "there is no ", kind, " '", wanted, "'; ",
      choices.empty() ? "the profile does not tell them apart"
                      : "there are " + absl::StrJoin(choices, ", ")));
}

// A process is told by an ID and a name too.
absl::Status Select(Profile& profile, const std::string& kind,
                    const std::string& wanted,
                    const std::vector<Thread>& owners,
                    uint32_t Sample::*owner_of) {
  const auto is_wanted = [&](const Sample& sample) {
    const Thread& owner = owners[sample.*owner_of];
    return owner.name == wanted ||
           (owner.id != 0 && absl::StrCat(owner.id) == wanted);
  };
  if (std::ranges::any_of(profile.samples, is_wanted)) {
    std::erase_if(profile.samples,
                  [&](const Sample& sample) { return !is_wanted(sample); });
    profile.notes.push_back(
        absl::StrCat("Only the ", kind, " '", wanted, "' is shown."));
    return absl::OkStatus();
  }
  std::map<std::string, std::set<uint32_t>> ids;
  for (const Thread& owner : owners) {
    if (owner.id != 0 || !owner.name.empty()) ids[owner.name].insert(owner.id);
  }
  std::vector<std::string> choices;
  choices.reserve(ids.size());
  for (auto& [name, all] : ids) {
    all.erase(0);
    choices.push_back(
        all.empty()
            ? name
            : absl::StrCat(name, " (", *all.begin(),
                           all.size() > 1
                               ? absl::StrCat(" and ", all.size() - 1, " more")
                               : "",
                           ")"));
  }
  return NoneIs(kind, wanted, choices);
}

}  // namespace

absl::Status SelectThread(Profile& profile, const std::string& wanted) {
  return Select(profile, "thread", wanted, profile.threads, &Sample::thread);
}

absl::Status SelectProcess(Profile& profile, const std::string& wanted) {
  std::vector<Thread> processes;
  for (const std::vector<Label>& labels : profile.label_sets) {
    Thread& process = processes.emplace_back(
        Thread{0, std::string(BaseName(profile.program))});
    for (const Label& label : labels) {
      if (label.key == kProcessIdLabel) process.id = label.number;
      if (label.key == kProcessNameLabel) process.name = label.text;
    }
  }
  absl::Status status =
      Select(profile, "process", wanted, processes, &Sample::label_set);
  if (!status.ok()) return status;
  if (const std::string& name = processes[profile.samples[0].label_set].name;
      name != BaseName(profile.program))
    profile.program = name;
  return status;
}

absl::Status SelectValue(Profile& profile, const std::string& wanted) {
  std::vector<std::string> names;
  names.reserve(profile.sample_types.size());
  for (const ValueType& type : profile.sample_types) names.push_back(type.name);
  if (const auto found = std::ranges::find(names, wanted);
      found != names.end()) {
    profile.ChooseSampleType(found - names.begin());
  } else if (wanted != profile.event) {
    return NoneIs("value", wanted,
                  names.empty() ? std::vector{profile.event} : names);
  }
  return absl::OkStatus();
}

}  // namespace unspool::profile
