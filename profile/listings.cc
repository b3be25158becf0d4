#include "profile/listings.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/escaping.h"
#include "cfi/disassembly.h"
#include "profile/call_tree.h"

namespace unspool::profile {
namespace {

std::string Heading(const Profile& profile) {
  std::string text =
      profile.program.empty() ? "" : Escaped(profile.program) + ": ";
  absl::StrAppend(&text, profile.Amount(profile.TotalWeight()));
  if (profile.counts_time())
    absl::StrAppend(&text, " of ", Escaped(profile.event), " time");
  if (profile.event != "samples")
    absl::StrAppend(&text, " in ", profile.TotalCount(), " samples");
  for (const std::string& note : profile.notes)
    absl::StrAppend(&text, "\nNote: ", Escaped(note));
  return text + "\n\n";
}

// The indexes of `weights`, heaviest first.
std::vector<size_t> Ranked(const std::vector<uint64_t>& weights) {
  std::vector<size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, [&](size_t a, size_t b) { return weights[a] > weights[b]; });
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
                    Escaped(names[i]));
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
  std::vector<uint64_t> self(tree.functions.size());
  std::vector<uint64_t> total(tree.functions.size());
  // A function that recurs counts once for each stack.
  std::vector<uint32_t> active(tree.functions.size());
  tree.Walk(
      [&](const CallTree::Node& node, size_t /*depth*/) {
        self[node.function] += node.self;
        if (active[node.function]++ == 0) total[node.function] += node.total;
      },
      [&](const CallTree::Node& node) { --active[node.function]; });

  std::vector<size_t> order = Ranked(total);
  std::ranges::stable_sort(
      order, [&](size_t a, size_t b) { return self[a] > self[b]; });
  order.resize(std::min(order.size(), count));
  std::string text = Heading(profile) + "  self   total  function\n";
  for (const size_t i : order) {
    const CallTree::Function& function = tree.functions[i];
    absl::StrAppendFormat(
        &text, "%6s  %6s  %s%s\n", Percent(self[i], tree.nodes[0].total),
        Percent(total[i], tree.nodes[0].total), Escaped(function.name),
        function.kind == CallTree::Kind::kGenerated ? " [JIT]" : "");
  }
  return text;
}

std::string ListHotInstructions(const Profile& profile) {
  std::vector<uint64_t> weights(profile.locations.size());
  for (const Sample& sample : profile.samples)
    weights[sample.locations[0]] += sample.weight;
  const uint64_t total = profile.TotalWeight();
  const std::string indent(16, ' ');
  std::string text = Heading(profile) + " share     sum  instruction\n";
  uint64_t sum = 0;
  for (const size_t i : Ranked(weights)) {
    if (sum >= total - total / 5) break;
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
