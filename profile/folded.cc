#include "profile/folded.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/escaping.h"
#include "profile/call_tree.h"

namespace unspool::profile {
namespace {

// As flamegraph.pl and its kin mark generated code.
constexpr char kGeneratedMark[] = "_[j]";

std::string AsFrame(const CallTree::Function& function) {
  std::string frame = absl::StrReplaceAll(
      Escaped(function.name), {{";", "\\x3b"}, {kGeneratedMark, "\\x5f[j]"}});
  if (frame.starts_with(' ') || frame.starts_with('#'))
    frame.replace(0, 1, frame[0] == ' ' ? "\\x20" : "\\x23");
  if (frame.ends_with(' ')) frame.replace(frame.size() - 1, 1, "\\x20");
  return function.kind == CallTree::Kind::kGenerated ? frame + kGeneratedMark
                                                     : frame;
}

}  // namespace

std::string WriteFolded(const Profile& profile) {
  const CallTree tree(profile);
  std::vector<std::string> frames;
  frames.reserve(tree.functions.size());
  for (const CallTree::Function& function : tree.functions)
    frames.push_back(AsFrame(function));
  // Time is counted in samples at the rate that was asked for.
  const uint64_t unit = profile.counts_time() ? profile.period : 1;
  std::string text;
  std::string stack;
  tree.Walk(
      [&](const CallTree::Node& node, size_t /*depth*/) {
        stack += frames[node.function];
        if (node.self != 0)
          absl::StrAppend(&text, stack, " ",
                          std::max<uint64_t>(1, (node.self + unit / 2) / unit),
                          "\n");
        stack += ';';
      },
      [&](const CallTree::Node& node) {
        stack.resize(stack.size() - 1 - frames[node.function].size());
      });
  return text;
}

absl::StatusOr<Profile> ReadFolded(std::string_view text) {
  Profile profile;
  absl::flat_hash_map<absl::string_view, uint32_t> locations;
  const std::string lines = absl::StrReplaceAll(
      absl::StripPrefix({text.data(), text.size()}, "\xef\xbb\xbf"),
      {{"\r\n", "\n"}, {"\r", "\n"}});
  size_t number = 0;
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line[0] == '#') continue;
    const size_t gap = line.find_last_of(" \t");
    uint64_t count = 0;
    if (gap == absl::string_view::npos ||
        !absl::SimpleAtoi(line.substr(gap + 1), &count)) {
      return absl::DataLossError(absl::StrCat(
          "line ", number, " does not end in a space and a whole number"));
    }
    Sample& sample =
        profile.samples.emplace_back(Sample{.count = count, .weight = count});
    for (absl::string_view frame : absl::StrSplit(
             absl::StripTrailingAsciiWhitespace(line.substr(0, gap)), ';')) {
      const auto [entry, is_new] =
          locations.try_emplace(frame, profile.locations.size());
      sample.locations.push_back(entry->second);
      if (!is_new) continue;
      Location& location = profile.locations.emplace_back();
      if (absl::ConsumeSuffix(&frame, kGeneratedMark)) {
        profile.mappings = {{std::string(kGeneratedPath)}};
        location.mapping = 0;
      }
      location.places = {{Unescaped({frame.data(), frame.size()})}};
    }
    std::ranges::reverse(sample.locations);
  }
  return profile;
}

}  // namespace unspool::profile
