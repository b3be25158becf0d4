// A saved profile, as pprof or folded stacks, and all that is made from one.
#include <algorithm>

#include "fuzz/harness.h"
#include "profile/format/files.h"
#include "profile/format/flame_graph.h"
#include "profile/format/folded.h"
#include "profile/format/listings.h"
#include "profile/format/pprof.h"
#include "profile/merger.h"

namespace unspool::fuzz {
namespace {

bool IsSafeForTerminal(std::string_view text) {
  return std::ranges::none_of(text, [](uint8_t byte) {
    return (byte < ' ' && byte != '\n') || byte == 0x7f;
  });
}

size_t CountOf(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos;
       at = text.find(part, at + 1))
    ++count;
  return count;
}

}  // namespace

void Fuzz(Input input) {
  const auto profile = profile::Parse(AsText(input));
  if (!profile.ok()) return FUZZ_CHECK(!profile.status().message().empty());

  const auto saved = profile::Parse(profile::WritePprof(*profile));
  FUZZ_CHECK(saved.ok() && saved->TotalWeight() == profile->TotalWeight() &&
             saved->TotalCount() == profile->TotalCount());
  FUZZ_CHECK(saved->chosen_type == profile->chosen_type);
  for (size_t i = 0; i < profile->samples.size(); ++i) {
    const profile::Sample& before = profile->samples[i];
    const profile::Sample& after = saved->samples[i];
    FUZZ_CHECK(after.locations == before.locations &&
               (before.values.empty() || after.values == before.values) &&
               saved->label_sets[after.label_set].size() ==
                   profile->label_sets[before.label_set].size());
  }
  FUZZ_CHECK(IsSafeForTerminal(profile::ListTopFunctions(*profile, 5)));
  FUZZ_CHECK(IsSafeForTerminal(
      profile::ListTopLines(*profile, 5, profile::Order::kByTotal) +
      profile::ListCallersAndCallees(*profile, "a", 5)));
  if (profile::Merger twice; twice.Add(*profile).ok() && twice.Add(*saved).ok())
    FUZZ_CHECK(twice.Take().TotalWeight() == 2 * profile->TotalWeight());
  // Only pprof and the list of functions can hold a difference of profiles.
  if (profile->HasNegativeWeights()) return;

  const std::string folded = profile::WriteFolded(*profile);
  // pprof's strings are UTF-8, so there a stray byte becomes its escape.
  FUZZ_CHECK(folded.find("\\x") != std::string::npos ||
             profile::WriteFolded(*saved) == folded);
  const auto unfolded = profile::ReadFolded(folded);
  FUZZ_CHECK(IsSafeForTerminal(folded) && unfolded.ok());
  // No name is taken for the count of a baseline.
  FUZZ_CHECK(unfolded->sample_types.empty() ||
             profile->sample_types.size() == 2);

  static const size_t kTags = CountOf(profile::WriteFlameGraph({}), "<");
  FUZZ_CHECK(CountOf(profile::WriteFlameGraph(*profile), "<") == kTags);
  FUZZ_CHECK(IsSafeForTerminal(profile::ListHotInstructions(*profile)));
}

}  // namespace unspool::fuzz
