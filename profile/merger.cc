#include "profile/merger.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "base/text/short_name.h"

namespace unspool::profile {
namespace {

constexpr size_t kMaxLabelled = 10000;

std::vector<double> MagnitudesOf(const Profile& profile) {
  std::vector<double> sums(profile.sample_types.size());
  for (const Sample& sample : profile.samples) {
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] += static_cast<double>(Magnitude(sample.values[i]));
  }
  sums.push_back(static_cast<double>(profile.TotalWeight()));
  return sums;
}

void KeepOnlyWeights(Profile& profile) {
  profile.sample_types.clear();
  profile.chosen_type = 0;
  for (Sample& sample : profile.samples) sample.values.clear();
}

}  // namespace

void Merger::TakeHeading(const Profile& part) {
  sum_.program = part.program;
  sum_.event = part.event;
  sum_.unit = part.unit;
  sum_.period = part.period;
  sum_.period_type = part.period_type;
  sum_.start_ns = part.start_ns;
  sum_.sample_types = part.sample_types;
  sum_.chosen_type = part.chosen_type;
  sum_.drop_frames = part.drop_frames;
  sum_.keep_frames = part.keep_frames;
  sum_.doc_url = part.doc_url;
  magnitudes_.resize(part.sample_types.size() + 1);
}

absl::Status Merger::Add(Profile part) {
  if (std::exchange(is_empty_, false)) TakeHeading(part);
  if (part.event != sum_.event || part.unit != sum_.unit) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it has ", part.event, " (", part.unit, "), and those before it have ",
        sum_.event, " (", sum_.unit, ")"));
  }
  const bool has_same_types = part.sample_types == sum_.sample_types;
  if (!has_same_types) KeepOnlyWeights(part);
  std::vector<double> magnitudes = MagnitudesOf(part);
  for (size_t i = 1; i <= magnitudes.size(); ++i) {
    // Less a margin for rounding.
    if ((magnitudes[magnitudes.size() - i] +=
         magnitudes_[magnitudes_.size() - i]) > 0x1.fp62)
      return absl::OutOfRangeError("the values add up to 2^63 or more");
  }
  magnitudes_ = std::move(magnitudes);
  if (!has_same_types) KeepOnlyWeights(sum_);

  if (part.program != sum_.program) sum_.program.clear();
  sum_.period = std::min(sum_.period, part.period);
  sum_.duration_ns = static_cast<int64_t>(
      static_cast<uint64_t>(sum_.duration_ns) + part.duration_ns);
  sum_.start_lines.merge(part.start_lines);
  for (std::string& note : part.notes) {
    constexpr size_t kMaxNotes = 1000;
    if (sum_.notes.size() < kMaxNotes &&
        std::ranges::count(sum_.notes, note) == 0)
      sum_.notes.push_back(std::move(note));
  }

  std::vector<uint32_t> locations;
  locations.reserve(part.locations.size());
  for (Location& location : part.locations) {
    if (location.mapping) {
      const Mapping& mapping = part.mappings[*location.mapping];
      location.mapping = AddMapping(mapping);
      location.address +=
          sum_.mappings[*location.mapping].start - mapping.start;
    }
    locations.push_back(AddLocation(std::move(location)));
  }
  for (Sample& sample : part.samples) {
    for (uint32_t& location : sample.locations) location = locations[location];
    sample.thread = AddThread(part.threads[sample.thread]);
    sample.label_set = AddLabels(part.label_sets[sample.label_set]);
    AddSample(std::move(sample));
  }
  return absl::OkStatus();
}

uint32_t Merger::AddMapping(const Mapping& mapping) {
  const auto [entry, is_new] =
      mappings_.try_emplace({mapping.path, mapping.build_id,
                             mapping.end - mapping.start, mapping.file_offset},
                            sum_.mappings.size());
  if (is_new) sum_.mappings.push_back(mapping);
  Mapping& kept = sum_.mappings[entry->second];
  kept.gap = std::max(kept.gap, mapping.gap);
  return entry->second;
}

uint32_t Merger::AddLocation(Location location) {
  uint64_t hash =
      absl::HashOf(location.mapping.value_or(UINT32_MAX), location.address);
  for (const symbolize::Place& place : location.places)
    hash = absl::HashOf(hash, place.function, place.file, place.line);
  const auto [entry, is_new] =
      locations_.try_emplace(hash, sum_.locations.size());
  if (!is_new) {
    Location& kept = sum_.locations[entry->second];
    if (kept.mapping == location.mapping && kept.address == location.address &&
        kept.places == location.places) {
      if (kept.instruction.empty()) kept.instruction = location.instruction;
      return entry->second;
    }
  }
  sum_.locations.push_back(std::move(location));
  return sum_.locations.size() - 1;
}

uint32_t Merger::AddThread(const Thread& thread) {
  const std::pair key(thread.id, thread.name);
  if (threads_.size() >= kMaxLabelled && !threads_.contains(key)) return 0;
  const auto [entry, is_new] = threads_.try_emplace(key, sum_.threads.size());
  if (is_new) sum_.threads.push_back(thread);
  return entry->second;
}

uint32_t Merger::AddLabels(const std::vector<Label>& labels) {
  if (label_sets_.size() >= kMaxLabelled && !label_sets_.contains(labels)) {
    // That of a baseline says what its sample means.
    return std::ranges::count(labels, BaseLabel()) != 0
               ? AddLabelsAnyway({BaseLabel()})
               : 0;
  }
  return AddLabelsAnyway(labels);
}

uint32_t Merger::AddLabelsAnyway(const std::vector<Label>& labels) {
  const auto [entry, is_new] =
      label_sets_.try_emplace(labels, sum_.label_sets.size());
  if (is_new) sum_.label_sets.push_back(labels);
  return entry->second;
}

void Merger::AddSample(Sample sample) {
  const auto key_of = [](const Sample& of) {
    return std::tie(of.locations, of.thread, of.label_set, of.is_negative);
  };
  const auto [entry, is_new] =
      samples_.try_emplace(absl::HashOf(key_of(sample)), sum_.samples.size());
  if (is_new || key_of(sum_.samples[entry->second]) != key_of(sample))
    return sum_.samples.push_back(std::move(sample));
  Sample& kept = sum_.samples[entry->second];
  kept.count += sample.count;
  kept.weight += sample.weight;
  for (size_t i = 0; i < kept.values.size(); ++i)
    kept.values[i] += sample.values[i];
}

void LabelProcess(Profile& profile, uint32_t process_id) {
  for (std::vector<Label>& labels : profile.label_sets) {
    if (std::ranges::count(labels, kProcessNameLabel, &Label::key) != 0)
      continue;
    if (process_id != 0)
      labels.push_back({.key = kProcessIdLabel, .number = process_id});
    if (!profile.program.empty())
      labels.push_back(
          {kProcessNameLabel, std::string(BaseName(profile.program))});
  }
}

void RootAlike(Profile& profile) {
  const auto program_of = [&](const Sample& sample) {
    const std::vector<Label>& labels = profile.label_sets[sample.label_set];
    const auto found =
        std::ranges::find(labels, kProcessNameLabel, &Label::key);
    return found != labels.end() && !sample.locations.empty() ? found->text
                                                              : "";
  };
  const auto is_on_program = [&](const Sample& sample) {
    if (program_of(sample).empty()) return false;
    const Location& root = profile.locations[sample.locations.back()];
    return !root.mapping && root.address == 0 && root.places.size() == 1 &&
           !root.places[0].function.starts_with('[');
  };
  if (std::ranges::none_of(profile.samples, is_on_program)) return;
  absl::flat_hash_map<std::string, uint32_t> roots;
  for (Sample& sample : profile.samples) {
    const std::string program = program_of(sample);
    if (program.empty() || is_on_program(sample)) continue;
    const auto [root, is_new] =
        roots.try_emplace(program, profile.locations.size());
    if (is_new)
      profile.locations.push_back({.places = {{.function = program}}});
    sample.locations.push_back(root->second);
  }
}

}  // namespace unspool::profile
