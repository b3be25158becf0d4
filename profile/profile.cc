#include "profile/profile.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text/escaping.h"
#include "base/text/text_writer.h"
#include "symbolize/names/demangler.h"

namespace unspool::profile {

void Profile::ChooseSampleType(size_t index) {
  chosen_type = index;
  event = sample_types[index].name;
  unit = sample_types[index].unit;
  for (Sample& sample : samples) {
    sample.weight = Magnitude(sample.values[index]);
    sample.is_negative = sample.values[index] < 0;
  }
}

uint64_t Profile::TotalWeight() const {
  uint64_t total = 0;
  for (const Sample& sample : samples) total += sample.weight;
  return total;
}

uint64_t Profile::TotalCount() const {
  uint64_t total = 0;
  for (const Sample& sample : samples) total += sample.count;
  return total;
}

bool Profile::HasNegativeWeights() const {
  return std::ranges::any_of(samples, &Sample::is_negative);
}

std::string Profile::Amount(uint64_t weight) const {
  const auto [quantity, size] = UnitNamed(unit);
  const double amount = static_cast<double>(weight) * size;
  if (quantity == Quantity::kTime) return DescribeTime(amount);
  if (quantity == Quantity::kBytes) return DescribeBytes(amount);
  return absl::StrCat(DecimalCount(weight, unit), " ",
                      Escaped(quantity == Quantity::kCount ? event : unit));
}

std::string Profile::AmountOfEvent(uint64_t weight) const {
  if (UnitNamed(unit).quantity == Quantity::kCount) return Amount(weight);
  return absl::StrCat(Amount(weight), " of ", Escaped(event),
                      counts_time() && !event.ends_with("time") ? " time" : "");
}

std::vector<std::string> Profile::ShownNotes() const {
  std::vector<std::string> shown = notes;
  // pprof hides these too.
  std::erase_if(shown, [](const auto& note) { return note.starts_with('#'); });
  uint64_t without_stack = 0;
  for (const Sample& sample : samples)
    without_stack += sample.locations.empty() ? sample.weight : 0;
  if (without_stack != 0)
    shown.push_back(Percent(without_stack, TotalWeight()) +
                    " of the total has no stack.");
  if (!drop_frames.empty())
    shown.emplace_back(
        "The profile asks for some frames to be dropped, as pprof would. They "
        "are shown here.");
  return shown;
}

std::vector<std::string> Profile::NamesAt(const Location& location) const {
  std::string unknown =
      location.mapping ? mappings[*location.mapping].path : "[unknown]";
  if (unknown.empty()) unknown = "[unknown]";
  if (!unknown.starts_with('['))
    unknown = "[" + unknown.substr(unknown.rfind('/') + 1) + "]";
  std::vector<std::string> names;
  for (const symbolize::Place& place : location.places)
    names.push_back(place.function.empty()
                        ? unknown
                        : symbolize::Demangled(place.function));
  if (names.empty()) names.push_back(unknown);
  return names;
}

bool Profile::IsGenerated(const Location& location) const {
  return location.mapping &&
         (mappings[*location.mapping].path == kGeneratedPath ||
          mappings[*location.mapping].path == kAnonymousPath);
}

std::string Percent(uint64_t part, uint64_t whole) {
  // A part that is less than the whole is never rounded up to 100%.
  const double share =
      whole == 0 ? 0
                 : 100 * static_cast<double>(part) / static_cast<double>(whole);
  return absl::StrFormat("%.1f%%",
                         part < whole ? std::min(share, 99.9) : share);
}

}  // namespace unspool::profile
