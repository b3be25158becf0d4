#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/text/escaping.h"
#include "profile/difference.h"
#include "profile/format/call_tree.h"
#include "profile/format/folded.h"

namespace unspool::profile {
namespace {

std::string AsFrame(const CallTree::Function& function) {
  std::string frame = absl::StrReplaceAll(
      Escaped(function.name), {{";", "\\x3b"}, {kGeneratedMark, "\\x5f[j]"}});
  if (frame.starts_with(' ') || frame.starts_with('#'))
    frame.replace(0, 1, frame[0] == ' ' ? "\\x20" : "\\x23");
  if (frame.ends_with(' ')) frame.replace(frame.size() - 1, 1, "\\x20");
  if (function.kind == CallTree::Kind::kKernel) return frame + kKernelMark;
  return function.kind == CallTree::Kind::kGenerated ? frame + kGeneratedMark
                                                     : frame;
}

// A number at the end of a stack would be read as the count of a baseline.
std::string AsLastFrame(std::string frame) {
  const size_t number = FindCount(frame);
  if (number != std::string::npos) frame.replace(number - 1, 1, "\\x20");
  return frame;
}

// Time is counted in samples at the rate that was asked for, if there is one.
uint64_t WeightOfOneCount(const Profile& profile) {
  const Unit of_weight = UnitNamed(profile.unit);
  const Unit of_period =
      profile.period_type ? UnitNamed(profile.period_type->unit) : of_weight;
  if (!profile.counts_time() || of_period.quantity != Quantity::kTime) return 1;
  const double weight =
      static_cast<double>(profile.period) * of_period.size / of_weight.size;
  return std::llround(std::clamp(weight, 1.0, 0x1p62));
}

// It has the same nodes as the tree of the profile itself.
std::optional<CallTree> TreeOfBaseline(const Profile& profile) {
  if (!HasBaselineBeside(profile)) return std::nullopt;
  Profile baseline = profile;
  baseline.ChooseSampleType(0);
  return CallTree(baseline);
}

}  // namespace

std::string WriteFolded(const Profile& profile) {
  const CallTree tree(profile);
  const std::optional<CallTree> baseline = TreeOfBaseline(profile);
  const uint64_t one = WeightOfOneCount(profile);
  const auto count_of = [&](uint64_t weight) {
    const uint64_t count = std::max<uint64_t>(1, (weight + one / 2) / one);
    return " " + DecimalCount(weight == 0 ? 0 : count, profile.unit);
  };
  std::vector<std::string> frames;
  frames.reserve(tree.functions.size());
  for (const CallTree::Function& function : tree.functions)
    frames.push_back(AsFrame(function));

  std::string text;
  std::string callers;
  const auto add_line = [&](const CallTree::Node& node,
                            const std::string& frame) {
    const int64_t before =
        baseline ? baseline->nodes[&node - tree.nodes.data()].self : 0;
    if (node.self == 0 && before == 0) return;
    absl::StrAppend(&text, callers, AsLastFrame(frame),
                    baseline ? count_of(before) : "", count_of(node.self),
                    "\n");
  };
  add_line(tree.nodes[0], "");
  tree.Walk(
      [&](const CallTree::Node& node, size_t /*depth*/) {
        add_line(node, frames[node.function]);
        absl::StrAppend(&callers, frames[node.function], ";");
      },
      [&](const CallTree::Node& node) {
        callers.resize(callers.size() - 1 - frames[node.function].size());
      });
  return text;
}

}  // namespace unspool::profile
