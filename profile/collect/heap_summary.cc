#include "profile/collect/heap_summary.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/text/escaping.h"
#include "base/text/short_name.h"

namespace unspool::profile {
namespace {

using HeapTotals = std::array<int64_t, kPeakSpace + 1>;

void AddValues(const Sample& sample, HeapTotals& totals) {
  for (size_t i = 0; i < totals.size(); ++i) totals[i] += sample.values[i];
}

std::string BytesInBlocks(int64_t bytes, int64_t blocks) {
  return absl::StrCat(DescribeBytes(static_cast<double>(bytes)), " in ", blocks,
                      blocks == 1 ? " block" : " blocks");
}

struct ShownCall {
  std::string function;
  // " at FILE:LINE", or "".
  std::string place;
};

// Innermost first, without those of the C++ library.
std::vector<ShownCall> ShownCallsAt(const Profile& profile,
                                    const Location& location) {
  std::vector<ShownCall> calls;
  const std::vector<std::string> names = profile.NamesAt(location);
  for (size_t i = 0; i < names.size(); ++i) {
    char room[kShorteningRoom];
    const std::string_view name = BareName(names[i], room);
    if (name.starts_with("std::") || name.starts_with("__gnu_cxx::")) continue;
    const bool has_line =
        i < location.places.size() && location.places[i].line != 0;
    calls.push_back(
        {Escaped(name),
         has_line
             ? absl::StrCat(" at ", Escaped(BaseName(location.places[i].file)),
                            ":", location.places[i].line)
             : ""});
  }
  return calls;
}

// "Parse at parser.cc:12, called by main". `known` keeps each location's calls.
std::string DescribeOrigin(const Profile& profile,
                           const std::vector<uint32_t>& stack,
                           std::map<uint32_t, std::vector<ShownCall>>& known) {
  constexpr int kMaxFunctions = 3;
  std::string text;
  int count = 0;
  for (const uint32_t index : stack) {
    const auto [calls, is_new] = known.try_emplace(index);
    if (is_new) calls->second = ShownCallsAt(profile, profile.locations[index]);
    for (const ShownCall& call : calls->second) {
      text += count == 0 ? call.function + call.place
                         : ", called by " + call.function;
      if (++count == kMaxFunctions || call.function == "main") return text;
    }
  }
  return text;
}

}  // namespace

std::string SummariseHeap(const Profile& profile,
                          const Statistics& statistics) {
  HeapTotals all = {};
  std::map<std::string, HeapTotals> by_origin;
  std::map<uint32_t, std::vector<ShownCall>> calls;
  for (const Sample& sample : profile.samples) {
    AddValues(sample, all);
    if (sample.values[kInuseSpace] != 0)
      AddValues(sample,
                by_origin[DescribeOrigin(profile, sample.locations, calls)]);
  }
  const bool is_at_exit = statistics.has_process_ended &&
                          statistics.abandonment == Ring::kNone &&
                          !statistics.was_ring_damaged;
  std::string text = absl::StrCat(
      profile.period == 1
          ? ", of every allocation"
          : ", one in " + DescribeBytes(static_cast<double>(profile.period)) +
                ", so the figures are estimates",
      "\n  allocated: ", BytesInBlocks(all[kAllocSpace], all[kAllocObjects]),
      "\n  peak:      ", DescribeBytes(static_cast<double>(all[kPeakSpace])),
      is_at_exit ? "\n  at exit:   " : "\n  live:      ",
      BytesInBlocks(all[kInuseSpace], all[kInuseObjects]), "\n");
  if (const auto largest = std::ranges::max_element(
          by_origin, {},
          [](const auto& entry) { return entry.second[kInuseSpace]; });
      largest != by_origin.end()) {
    absl::StrAppend(&text, is_at_exit ? "  top leak:  " : "  top user:  ",
                    BytesInBlocks(largest->second[kInuseSpace],
                                  largest->second[kInuseObjects]),
                    ", from ", largest->first, "\n");
  }
  // Fewer are off by more than a tenth.
  constexpr uint64_t kEnoughSamples = 100;
  if (profile.period != 1 && profile.TotalCount() < kEnoughSamples)
    text +=
        "  advice:    Lower --interval for more samples. 1 takes every "
        "allocation.\n";
  return text;
}

}  // namespace unspool::profile
