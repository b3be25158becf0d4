#include "profile/format/listings.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/disassembly.h"
#include "base/text/escaping.h"
#include "profile/format/call_tree.h"
#include "profile/format/shown_name.h"

namespace unspool::profile {
namespace {

// What shares are of. pprof's -diff_base marks the samples that it subtracts,
// and pprof then compares with those alone.
uint64_t WeightOfWhole(const Profile& profile) {
  std::vector<bool> is_base;
  is_base.reserve(profile.label_sets.size());
  for (const std::vector<Label>& labels : profile.label_sets)
    is_base.push_back(
        std::ranges::count(labels, Label{"pprof::base", "true"}) != 0);
  uint64_t base = 0;
  for (const Sample& sample : profile.samples)
    base += is_base[sample.label_set] ? sample.weight : 0;
  return base != 0 ? base : profile.TotalWeight();
}

std::string Heading(const Profile& profile, uint64_t whole) {
  std::string text =
      profile.program.empty() ? "" : Escaped(profile.program) + ": ";
  text += profile.AmountOfEvent(whole);
  if (profile.event != "samples" && profile.TotalCount() != 0)
    absl::StrAppend(&text, " in ", profile.TotalCount(), " samples");
  for (const std::string& note : profile.ShownNotes())
    absl::StrAppend(&text, "\nNote: ", Escaped(note));
  if (profile.HasNegativeWeights())
    text += "\nNote: This is a difference of profiles, so shares are changes.";
  return text + "\n\n";
}

std::string SignedPercent(int64_t part, uint64_t whole) {
  return (part < 0 ? "-" : "") + Percent(Magnitude(part), whole);
}

void SortHeaviestFirst(std::vector<size_t>& order,
                       const std::vector<int64_t>& weights) {
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return Magnitude(weights[i]); });
}

// The indexes of `weights`, heaviest first.
std::vector<size_t> Ranked(const std::vector<int64_t>& weights) {
  std::vector<size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  SortHeaviestFirst(order, weights);
  return order;
}

std::string DescribeInstruction(const Location& location) {
  const auto instruction =
      cfi::Disassemble(location.instruction, location.address);
  return absl::StrCat(
      "0x", absl::Hex(location.address), "  ",
      instruction ? instruction->text : "(its bytes are unknown)");
}

std::string DescribePlaces(const Profile& profile, const Location& location,
                           const std::string& indent) {
  const std::vector<std::string> names = profile.NamesAt(location);
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    absl::StrAppend(&text, indent, i == 0 ? "in " : "inlined into ",
                    ShownName(names[i]));
    const symbolize::Place place =
        i < location.places.size() ? location.places[i] : symbolize::Place{};
    if (place.bytecode_index)
      absl::StrAppend(&text, " at bytecode ", *place.bytecode_index);
    if (place.line != 0)
      absl::StrAppend(&text, " at ", Escaped(place.file), ":", place.line);
    text += '\n';
  }
  return text;
}

std::string DescribeData(DataAddresses data, uint64_t weight,
                         const std::string& indent) {
  constexpr size_t kMaxListed = 4;
  if (data.weights.empty()) return "";
  std::string text = absl::StrCat(indent, "touches 0x", absl::Hex(data.lowest));
  if (data.lowest == data.highest) return text + "\n";
  absl::StrAppend(&text, " to 0x", absl::Hex(data.highest), ", such as");
  std::ranges::stable_sort(data.weights, std::greater(),
                           &std::pair<uint64_t, uint64_t>::second);
  for (size_t i = 0; i < std::min(data.weights.size(), kMaxListed); ++i) {
    absl::StrAppend(&text, " 0x", absl::Hex(data.weights[i].first), " (",
                    Percent(data.weights[i].second, weight), ")");
  }
  return text + "\n";
}

}  // namespace

std::string ListTopFunctions(const Profile& profile, size_t count) {
  const CallTree tree(profile);
  std::vector<int64_t> self(tree.functions.size());
  std::vector<int64_t> total(tree.functions.size());
  // A function that recurs counts once for each stack.
  std::vector<uint32_t> active(tree.functions.size());
  tree.Walk(
      [&](const CallTree::Node& node, size_t /*depth*/) {
        self[node.function] += node.self;
        if (active[node.function]++ == 0) total[node.function] += node.total;
      },
      [&](const CallTree::Node& node) { --active[node.function]; });

  std::vector<size_t> order = Ranked(total);
  SortHeaviestFirst(order, self);
  // Such a function is in no stack, or has values only of other sample types.
  std::erase_if(order, [&](size_t i) { return self[i] == 0 && total[i] == 0; });
  order.resize(std::min(order.size(), count));
  const uint64_t whole = WeightOfWhole(profile);
  std::string text = Heading(profile, whole) + "  self   total  function\n";
  for (const size_t i : order) {
    const CallTree::Function& function = tree.functions[i];
    absl::StrAppendFormat(
        &text, "%6s  %6s  %s%s\n", SignedPercent(self[i], whole),
        SignedPercent(total[i], whole), ShownName(function.name),
        function.kind == CallTree::Kind::kGenerated ? " [JIT]" : "");
  }
  return text;
}

std::string ListHotInstructions(const Profile& profile) {
  std::vector<int64_t> weights(profile.locations.size());
  for (const Sample& sample : profile.samples) {
    if (!sample.locations.empty())
      weights[sample.locations[0]] += sample.signed_weight();
  }
  const uint64_t total = profile.TotalWeight();
  const std::string indent(16, ' ');
  std::string text = Heading(profile, total) + " share     sum  instruction\n";
  uint64_t sum = 0;
  for (const size_t i : Ranked(weights)) {
    if (sum >= total - total / 5 || weights[i] == 0) break;
    sum += weights[i];
    const Location& location = profile.locations[i];
    absl::StrAppendFormat(&text, "%6s  %6s  %s\n%s%s",
                          Percent(weights[i], total), Percent(sum, total),
                          DescribeInstruction(location),
                          DescribePlaces(profile, location, indent),
                          DescribeData(location.data, weights[i], indent));
  }
  return text;
}

}  // namespace unspool::profile
