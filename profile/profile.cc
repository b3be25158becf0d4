#include "profile/profile.h"

#include "absl/strings/str_format.h"
#include "base/escaping.h"
#include "base/text_writer.h"

namespace unspool::profile {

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

std::string Profile::Amount(uint64_t weight) const {
  if (!counts_time()) return absl::StrFormat("%d %s", weight, Escaped(event));
  const double milliseconds = static_cast<double>(weight) / 1e6;
  return milliseconds < 1000 ? absl::StrFormat("%.1f ms", milliseconds)
                             : absl::StrFormat("%.2f s", milliseconds / 1000);
}

std::vector<std::string> Profile::NamesAt(const Location& location) const {
  std::string unknown =
      location.mapping ? mappings[*location.mapping].path : "[unknown]";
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
  // Only all is 100%.
  const double share =
      whole == 0 ? 0
                 : 100 * static_cast<double>(part) / static_cast<double>(whole);
  return absl::StrFormat("%.1f%%",
                         part < whole ? std::min(share, 99.9) : share);
}

}  // namespace unspool::profile
