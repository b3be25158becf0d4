#include "profile/format/listings.h"

#include <algorithm>
#include <numeric>
#include <span>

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
    is_base.push_back(std::ranges::count(labels, BaseLabel()) != 0);
  uint64_t base = 0;
  for (const Sample& sample : profile.samples)
    base += is_base[sample.label_set] ? sample.weight : 0;
  return base != 0 ? base : profile.TotalWeight();
}

std::string Heading(const Profile& profile, uint64_t whole) {
  std::string text =
      profile.program.empty() ? "" : Escaped(profile.program) + ": ";
  text += profile.AmountOfEvent(whole);
  if (profile.event != "samples" && profile.TotalCount() != 0 &&
      !profile.HasNegativeWeights())
    absl::StrAppend(&text, " in ", profile.TotalCount(), " samples");
  for (const std::string& note : profile.ShownNotes())
    absl::StrAppend(&text, "\nNote: ", Escaped(note));
  if (profile.HasNegativeWeights())
    text +=
        "\nNote: This is a difference of profiles, so shares are changes, "
        "relative to that amount.";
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
      absl::StrAppend(&text, " at ", ShownPath(place.file), ":", place.line);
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

// By function.
struct Weights {
  explicit Weights(const CallTree& tree)
      : self(tree.functions.size()), total(tree.functions.size()) {
    // A function that recurs counts once for each stack.
    std::vector<uint32_t> active(tree.functions.size());
    tree.Walk(
        [&](const CallTree::Node& node, size_t /*depth*/) {
          self[node.function] += node.self;
          if (active[node.function]++ == 0) total[node.function] += node.total;
        },
        [&](const CallTree::Node& node) { --active[node.function]; });
  }

  std::vector<size_t> Sorted(Order by) const {
    std::vector<size_t> order = Ranked(by == Order::kBySelf ? total : self);
    SortHeaviestFirst(order, by == Order::kBySelf ? self : total);
    // Such a function is in no stack, or has values only of other sample types.
    std::erase_if(order,
                  [&](size_t i) { return self[i] == 0 && total[i] == 0; });
    return order;
  }

  std::vector<int64_t> self;
  std::vector<int64_t> total;
};

std::string DescribeFunction(const CallTree::Function& function) {
  std::string text = ShownName(function.name);
  if (function.kind == CallTree::Kind::kGenerated) text += " [JIT]";
  if (function.kind == CallTree::Kind::kKernel) text += " [kernel]";
  if (function.line != 0)
    absl::StrAppend(&text, " at ", ShownPath(function.file), ":",
                    function.line);
  return text;
}

std::string ListTop(const Profile& profile, CallTree::Grain grain, size_t count,
                    Order by) {
  const CallTree tree(profile, grain);
  const Weights weights(tree);
  std::vector<size_t> order = weights.Sorted(by);
  order.resize(std::min(order.size(), count));
  const uint64_t whole = WeightOfWhole(profile);
  std::string text =
      Heading(profile, whole) + "  self   total  " +
      (grain == CallTree::Grain::kLines ? "line\n" : "function\n");
  for (const size_t i : order)
    absl::StrAppendFormat(&text, "%6s  %6s  %s\n",
                          SignedPercent(weights.self[i], whole),
                          SignedPercent(weights.total[i], whole),
                          DescribeFunction(tree.functions[i]));
  return text;
}

// For each function, the weight of the stacks in which it calls `function`, or
// is called by it.
std::vector<int64_t> WeightsOfNeighbours(const CallTree& tree,
                                         uint32_t function,
                                         bool wants_callers) {
  std::vector<int64_t> weights(tree.functions.size());
  std::vector<uint32_t> active(tree.functions.size());
  const auto neighbour_at =
      [&](const CallTree::Node& node) -> std::optional<uint32_t> {
    const uint32_t caller = tree.nodes[node.parent].function;
    if (node.parent == 0 ||
        (wants_callers ? node.function : caller) != function)
      return std::nullopt;
    return wants_callers ? caller : node.function;
  };
  tree.Walk(
      [&](const CallTree::Node& node, size_t /*depth*/) {
        if (const auto other = neighbour_at(node);
            other && active[*other]++ == 0)
          weights[*other] += node.total;
      },
      [&](const CallTree::Node& node) {
        if (const auto other = neighbour_at(node)) --active[*other];
      });
  return weights;
}

}  // namespace

std::string ListTopFunctions(const Profile& profile, size_t count,
                             Order order) {
  return ListTop(profile, CallTree::Grain::kFunctions, count, order);
}

std::string ListTopLines(const Profile& profile, size_t count, Order order) {
  return ListTop(profile, CallTree::Grain::kLines, count, order);
}

std::string ListCallersAndCallees(const Profile& profile,
                                  const std::string& name, size_t count) {
  constexpr size_t kMaxFunctions = 5;
  const CallTree tree(profile);
  const Weights weights(tree);
  std::vector<size_t> exact;
  std::vector<size_t> partial;
  for (const size_t i : weights.Sorted(Order::kByTotal)) {
    const std::string& whole_name = tree.functions[i].name;
    const std::string shown = ShownName(whole_name);
    if (whole_name == name || shown == name || shown.starts_with(name + "("))
      exact.push_back(i);
    if (whole_name.find(name) != std::string::npos ||
        shown.find(name) != std::string::npos)
      partial.push_back(i);
  }
  if (partial.empty()) return "";
  const std::vector<size_t>& chosen = exact.empty() ? partial : exact;
  const uint64_t whole = WeightOfWhole(profile);
  std::string text = Heading(profile, whole);
  for (const size_t i :
       std::span(chosen).first(std::min(chosen.size(), kMaxFunctions))) {
    absl::StrAppend(&text, i == chosen[0] ? "" : "\n",
                    DescribeFunction(tree.functions[i]), ": ",
                    SignedPercent(weights.total[i], whole), " in total, ",
                    SignedPercent(weights.self[i], whole), " itself\n");
    for (const bool wants_callers : {true, false}) {
      const std::vector<int64_t> shares =
          WeightsOfNeighbours(tree, i, wants_callers);
      const std::vector<size_t> order = Ranked(shares);
      for (size_t rank = 0;
           rank < std::min(order.size(), count) && shares[order[rank]] != 0;
           ++rank) {
        absl::StrAppendFormat(&text, "  %-9s %6s  %s\n",
                              rank != 0       ? ""
                              : wants_callers ? "called by"
                                              : "calls",
                              SignedPercent(shares[order[rank]], whole),
                              DescribeFunction(tree.functions[order[rank]]));
      }
    }
  }
  if (chosen.size() > kMaxFunctions)
    absl::StrAppend(&text, "\n", chosen.size() - kMaxFunctions,
                    " lighter functions match too.\n");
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
