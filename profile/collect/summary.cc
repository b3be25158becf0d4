#include "profile/collect/summary.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text/escaping.h"
#include "profile/collect/heap_summary.h"
#include "profile/collect/missing_time.h"

namespace unspool::profile {
namespace {

constexpr size_t kMaxListed = 3;

using Weights = std::map<std::string, uint64_t>;

std::vector<std::pair<std::string, uint64_t>> Largest(const Weights& weights) {
  std::vector<std::pair<std::string, uint64_t>> largest(weights.begin(),
                                                        weights.end());
  std::ranges::stable_sort(largest, std::greater(),
                           &std::pair<std::string, uint64_t>::second);
  largest.resize(std::min(largest.size(), kMaxListed));
  return largest;
}

// All of it is weight, as the graph shows it, or else what was allocated.
struct Tally {
  explicit Tally(const Profile& profile) {
    std::vector<uint64_t> by_location(profile.locations.size());
    for (const Sample& sample : profile.samples) {
      const uint64_t weight =
          sample.values.empty() ? sample.weight : sample.values[kAllocSpace];
      total += weight;
      // After the frames come any reason, state and program.
      size_t depth = sample.locations.size();
      while (depth > 0 &&
             !profile.locations[sample.locations[depth - 1]].mapping)
        --depth;
      const std::string label =
          depth < sample.locations.size()
              ? profile.NamesAt(profile.locations[sample.locations[depth]])[0]
              : "";
      const bool is_cut = label.starts_with(kCutOffPrefix);
      if (is_cut) AddStop(profile, sample, depth, label, weight);
      complete += is_cut ? 0 : weight;
      for (size_t i = 0; i < depth; ++i)
        by_location[sample.locations[i]] += weight;
    }
    for (size_t i = 0; i < by_location.size(); ++i) {
      const Location& location = profile.locations[i];
      frames += by_location[i];
      if (location.places.empty() || location.is_named_by_offset ||
          location.places.back().function.empty()) {
        unnamed[location.mapping ? profile.mappings[*location.mapping].path
                                 : ""] += by_location[i];
      } else {
        named += by_location[i];
      }
    }
  }

  void AddStop(const Profile& profile, const Sample& sample, size_t depth,
               const std::string& label, uint64_t weight) {
    std::string stop = label.substr(kCutOffPrefix.size(),
                                    label.size() - kCutOffPrefix.size() - 1);
    if (depth > 0) {
      const Location& last = profile.locations[sample.locations[depth - 1]];
      absl::StrAppend(&stop, ", in ",
                      profile.NamesAt(last).back().substr(0, 100));
      stops_in_generated_code += profile.IsGenerated(last) ? weight : 0;
    }
    stops[stop] += weight;
  }

  uint64_t total = 0;
  uint64_t complete = 0, frames = 0, named = 0, stops_in_generated_code = 0;
  Weights stops;
  // Frames, by the path of their module.
  Weights unnamed;
};

std::string DescribeCosts(const std::map<uint64_t, uint64_t>& costs) {
  double count = 0;
  double sum = 0;
  for (const auto& [cost, times] : costs) {
    count += static_cast<double>(times);
    sum += static_cast<double>(cost * times);
  }
  double seen = 0;
  for (const auto& [cost, times] : costs) {
    seen += static_cast<double>(times);
    if (seen >= count / 2)
      return absl::StrFormat(
          "  handler:   %.2f us as a median, %.2f us as a mean\n",
          static_cast<double>(cost) / 1000, sum / count / 1000);
  }
  return "";
}

bool Uses(const Profile& profile, std::string_view name) {
  return std::ranges::any_of(profile.mappings, [&](const Mapping& mapping) {
    return std::string_view(mapping.path)
        .substr(mapping.path.rfind('/') + 1)
        .starts_with(name);
  });
}

std::string AdviceOnGeneratedNames(const Profile& profile) {
  const bool has_map = Uses(profile, kGeneratedPath);
  if (Uses(profile, "node") || Uses(profile, "libnode")) {
    return has_map
               ? "Run node with --no-short-builtin-calls to name its built-ins."
               : "Run node with --perf-basic-prof to name its code.";
  }
  if (Uses(profile, "libjvm")) {
    return has_map
               ? "Java's map lacks the code that it discarded before it exited."
               : "Run java with -XX:+UnlockDiagnosticVMOptions "
                 "-XX:+DumpPerfMapAtExit to name its code.";
  }
  if (Uses(profile, "luajit") || Uses(profile, "libluajit"))
    return "LuaJIT names its traces only if it is built with "
           "-DLUAJIT_USE_PERFTOOLS.";
  if (Uses(profile, "libcoreclr"))
    return "Set DOTNET_PerfMapEnabled=1 to name .NET's code.";
  if (Uses(profile, "libLLVM"))
    return "Call unspool::AttachToOrc, or add LLVM's GDB listener, to name its "
           "code.";
  return "To name generated code, have the JIT write /tmp/perf-PID.map or call "
         "unspool_jit_register.";
}

// A problem that affects under 1% of the profile is not mentioned.
constexpr uint64_t kOneIn = 100;

// By path, for the modules that have most frames with no name.
std::vector<std::pair<std::string, symbolize::NameGap>> LargestGaps(
    const Profile& profile, const Tally& tally) {
  std::vector<std::pair<std::string, symbolize::NameGap>> gaps;
  for (const auto& [path, frames] : Largest(tally.unnamed)) {
    if (frames < tally.frames / kOneIn || frames == 0) break;
    symbolize::NameGap gap = symbolize::NameGap::kNone;
    for (const Mapping& mapping : profile.mappings) {
      if (mapping.path == path) gap = std::max(gap, mapping.gap);
    }
    gaps.emplace_back(path, gap);
  }
  return gaps;
}

std::vector<std::string> Advice(const Profile& profile, const Tally& tally) {
  std::vector<std::string> advice;
  for (const auto& [path, gap] : LargestGaps(profile, tally)) {
    if (path == kAnonymousPath)
      advice.push_back(AdviceOnGeneratedNames(profile));
    if (gap == symbolize::NameGap::kNoDebugFile)
      advice.push_back("Install the debug file of '" + path +
                       "', give its folder with -d, or use --debuginfod.");
  }
  if (tally.stops_in_generated_code * kOneIn >= tally.total) {
    advice.emplace_back(
        Uses(profile, "libjvm")
            ? "Run java with -XX:+PreserveFramePointer for whole stacks."
            : "Walks stop in generated code. Have the JIT keep frame pointers, "
              "or register its code.");
  }
  return advice;
}

}  // namespace

std::string Summarise(const Profile& profile, const Statistics& statistics) {
  const Tally tally(profile);
  const uint64_t weight = tally.total;
  const uint64_t samples = profile.TotalCount();
  std::string text = absl::StrCat("  samples:   ", samples);
  if (!profile.sample_types.empty()) {
    text += SummariseHeap(profile, statistics);
  } else if (weight == 0) {
    text += "\n";
  } else {
    absl::StrAppend(&text, ", for ", profile.Amount(weight));
    // One sample stands for a whole wait.
    if (profile.event == "wall")
      text += " of wall time";
    else if (profile.counts_time())
      absl::StrAppendFormat(
          &text, " of %s time, at %.0f Hz", profile.event,
          static_cast<double>(samples) * 1e9 / static_cast<double>(weight));
    absl::StrAppend(&text, "\n  used:      ", DescribeUse(statistics.coverage),
                    "\n", DescribeCosts(statistics.costs));
  }
  if (weight != 0) {
    absl::StrAppend(&text, "  complete:  ", Percent(tally.complete, weight),
                    " of stacks");
    if (statistics.guessed_weight != 0)
      absl::StrAppend(&text, "; ", Percent(statistics.guessed_weight, weight),
                      " have a guessed frame");
    absl::StrAppend(&text,
                    "\n  named:     ", Percent(tally.named, tally.frames),
                    " of frames\n");
    for (const auto& [path, gap] : LargestGaps(profile, tally)) {
      if (gap != symbolize::NameGap::kNone)
        absl::StrAppend(
            &text,
            "  unnamed:   ", Percent(tally.unnamed.at(path), tally.frames),
            " of frames, since ", Escaped(Explain(gap, path)), "\n");
    }
    for (const auto& [stop, part] : Largest(tally.stops))
      absl::StrAppend(&text, "  stopped:   ", Percent(part, weight), " ",
                      Escaped(stop), "\n");
    if (statistics.compared_addresses != 0) {
      absl::StrAppend(
          &text, "  addresses: ",
          Percent(statistics.agreeing_addresses, statistics.compared_addresses),
          " of ", statistics.compared_addresses,
          " that were worked out agree with the kernel's\n");
    }
    for (const std::string& advice : Advice(profile, tally))
      absl::StrAppend(&text, "  advice:    ", Escaped(advice), "\n");
  }
  for (const std::string& note : profile.notes)
    absl::StrAppend(&text, "  note:      ", Escaped(note), "\n");
  return text;
}

}  // namespace unspool::profile
