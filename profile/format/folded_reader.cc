#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text/escaping.h"
#include "profile/difference.h"
#include "profile/format/folded.h"

namespace unspool::profile {
namespace {

// A count in billionths, so that decimal fractions add up exactly.
using Billionths = __uint128_t;
constexpr uint64_t kBillion = 1'000'000'000;
constexpr uint64_t kMaxTotal = INT64_MAX;

struct FoldedLine {
  absl::string_view stack;
  Billionths count = 0;
  Billionths baseline = 0;
};

bool EndsInCount(absl::string_view line) {
  return FindCount({line.data(), line.size()}) != std::string_view::npos;
}

// `line` must end in a count. One that is too large stays too large.
Billionths TakeCount(absl::string_view& line) {
  const size_t start = FindCount({line.data(), line.size()});
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(line.substr(start), '.');
  line = absl::StripTrailingAsciiWhitespace(line.substr(0, start));
  uint64_t whole = 0;
  if (!absl::SimpleAtoi(parts.first, &whole)) whole = UINT64_MAX;
  // The tenth digit rounds the ninth.
  uint64_t fraction = 0;
  for (size_t i = 0; i < 10; ++i)
    fraction =
        fraction * 10 + (i < parts.second.size() ? parts.second[i] - '0' : 0);
  return Billionths{whole} * kBillion + (fraction + 5) / 10;
}

absl::StatusOr<std::vector<FoldedLine>> SplitIntoLines(absl::string_view text) {
  // A line or a frame takes a hundred bytes here, and a few in the file.
  constexpr size_t kMaxLines = 10'000'000;
  constexpr size_t kMaxFrames = 50'000'000;
  size_t frames = 0;
  std::vector<FoldedLine> lines;
  size_t number = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    line = absl::StripTrailingAsciiWhitespace(line);
    if (line.empty() || absl::StripLeadingAsciiWhitespace(line)[0] == '#')
      continue;
    if (!EndsInCount(line)) {
      return absl::DataLossError(absl::StrCat(
          "line ", number,
          " does not end in a space and a count, such as 12 or 1.5"));
    }
    frames += std::ranges::count(line, ';') + 1;
    if (lines.size() == kMaxLines || frames > kMaxFrames)
      return absl::OutOfRangeError(
          "it has more than 10 million stacks or 50 million frames");
    const Billionths count = TakeCount(line);
    lines.push_back({line, count});
  }
  return lines;
}

int64_t InUnit(Billionths count, const CountUnit& unit) {
  const uint64_t size = kBillion / unit.per_event;
  return static_cast<int64_t>((count + size / 2) / size);
}

// The largest unit that is exact, or else the smallest in which the totals fit.
// Null if they fit in none.
const CountUnit* UnitFor(const std::vector<FoldedLine>& lines) {
  const CountUnit* best = nullptr;
  for (const CountUnit& unit : kCountUnits) {
    const uint64_t size = kBillion / unit.per_event;
    bool is_exact = true;
    for (const auto column : {&FoldedLine::count, &FoldedLine::baseline}) {
      Billionths total = 0;
      for (const FoldedLine& line : lines) {
        total += (line.*column + size / 2) / size;
        is_exact &= line.*column % size == 0;
      }
      if (total > kMaxTotal) return best;
    }
    best = &unit;
    if (is_exact) break;
  }
  return best;
}

// Gives each distinct frame one location.
class FrameTable {
 public:
  explicit FrameTable(Profile& profile) : profile_(profile) {}

  // Innermost first.
  std::vector<uint32_t> LocationsOf(absl::string_view stack) {
    std::vector<uint32_t> locations;
    if (stack.empty()) return locations;
    for (const absl::string_view frame : absl::StrSplit(stack, ';'))
      locations.push_back(LocationOf(frame));
    std::ranges::reverse(locations);
    return locations;
  }

 private:
  uint32_t LocationOf(absl::string_view frame) {
    const auto [entry, is_new] =
        numbers_.try_emplace(frame, profile_.locations.size());
    if (!is_new) return entry->second;
    Location& location = profile_.locations.emplace_back();
    if (absl::ConsumeSuffix(&frame, kGeneratedMark)) {
      profile_.mappings = {{std::string(kGeneratedPath)}};
      location.mapping = 0;
    }
    location.places = {{Unescaped({frame.data(), frame.size()})}};
    return entry->second;
  }

  Profile& profile_;
  absl::flat_hash_map<absl::string_view, uint32_t> numbers_;
};

}  // namespace

size_t FindCount(std::string_view line) {
  const size_t gap = line.find_last_not_of("0123456789.");
  if (gap == std::string_view::npos || !absl::ascii_isblank(line[gap]))
    return std::string_view::npos;
  const std::string_view word = line.substr(gap + 1);
  return word.empty() || word[0] == '.' || std::ranges::count(word, '.') > 1
             ? std::string_view::npos
             : gap + 1;
}

absl::StatusOr<Profile> ReadFolded(std::string_view text) {
  const std::string plain = absl::StrReplaceAll(
      absl::StripPrefix({text.data(), text.size()}, "\xef\xbb\xbf"),
      {{"\r\n", "\n"}, {"\r", "\n"}});
  absl::StatusOr<std::vector<FoldedLine>> lines = SplitIntoLines(plain);
  if (!lines.ok()) return lines.status();
  // flamegraph.pl decides line by line, and so cuts the number off a name such
  // as "worker 1".
  const bool is_differential =
      !lines->empty() &&
      std::ranges::all_of(*lines, EndsInCount, &FoldedLine::stack);
  if (is_differential) {
    for (FoldedLine& line : *lines) line.baseline = TakeCount(line.stack);
  }
  const CountUnit* unit = UnitFor(*lines);
  if (unit == nullptr)
    return absl::OutOfRangeError("its counts add up to 2^63 or more");

  Profile profile = {.unit = unit->name};
  if (is_differential) {
    profile.sample_types = {{kBaselineType, unit->name},
                            {profile.event, unit->name}};
    profile.chosen_type = 1;
    profile.notes = {
        "Each stack has two counts. As in a differential flame graph, the "
        "second is shown."};
  }
  FrameTable frames(profile);
  profile.samples.reserve(lines->size());
  for (const FoldedLine& line : *lines) {
    Sample& sample = profile.samples.emplace_back(Sample{
        frames.LocationsOf(absl::StripLeadingAsciiWhitespace(line.stack))});
    const int64_t value = InUnit(line.count, *unit);
    sample.weight = value;
    if (unit->per_event == 1) sample.count = value;
    if (is_differential) sample.values = {InUnit(line.baseline, *unit), value};
  }
  return profile;
}

}  // namespace unspool::profile
