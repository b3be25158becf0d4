#include "cli/symbolize/json_report.h"

#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "crash/format.h"
#include "crash/report_json.h"
#include "symbolize/shown_places.h"

namespace unspool::cli {
namespace {

using Json = nlohmann::ordered_json;

// A report nests seven deep, and the library recurses to copy or print.
constexpr int kMaxDepth = 64;
// The library searches the keys of an object one by one.
constexpr int kMaxKeys = 1024;
// It is matched against every line.
constexpr size_t kMaxPrefixSize = 4096;

size_t FindFormatName(std::string_view line) {
  static const std::string kQuoted =
      "\"" + std::string(crash::kJsonFormatName) + "\"";
  return line.find(kQuoted);
}

std::string_view Trimmed(std::string_view line) {
  return line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
}

// A log's prefix varies in what it says, and in its width, but not in how many
// words it has. `model` is the prefix of the first line.
std::string_view WithoutPrefix(std::string_view line, std::string_view model) {
  if (model.starts_with("\xef\xbb\xbf")) model.remove_prefix(3);
  size_t position = 0;
  const std::string text(model);
  const std::vector<std::string> words =
      absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  for (const std::string& word : words) {
    position = std::min(line.find_first_not_of(" \t", position), line.size());
    const bool touches_report = &word == &words.back() && model.ends_with(word);
    position = std::min(touches_report ? position + word.size()
                                       : line.find_first_of(" \t", position),
                        line.size());
  }
  return line.substr(position);
}

// Finds where a JSON object ends, piece by piece.
class Nesting {
 public:
  // How much of `text` belongs to the object, if it ends there.
  std::optional<size_t> Feed(std::string_view text) {
    bool is_in_string = false;
    for (size_t i = 0; i < text.size(); ++i) {
      if (is_in_string && text[i] == '\\') {
        ++i;
      } else if (text[i] == '"') {
        is_in_string = !is_in_string;
      } else if (!is_in_string && (text[i] == '{' || text[i] == '[')) {
        deepest_ = std::max(deepest_, ++depth_);
        keys() = 0;
      } else if (!is_in_string && text[i] == ':') {
        most_keys_ = std::max(most_keys_, ++keys());
      } else if (!is_in_string && (text[i] == '}' || text[i] == ']') &&
                 --depth_ == 0) {
        return i + 1;
      }
    }
    return std::nullopt;
  }

  int depth() const { return depth_; }
  int deepest() const { return deepest_; }
  int most_keys() const { return most_keys_; }

 private:
  int& keys() { return keys_[std::clamp(depth_, 0, kMaxDepth)]; }

  int keys_[kMaxDepth + 1] = {};
  int most_keys_ = 0;
  int depth_ = 0;
  int deepest_ = 0;
};

Json SymbolsOf(const symbolize::Places& places) {
  const symbolize::ShownPlaces shown(places);
  std::string text;
  {
    TextWriter out(&text);
    crash::WriteJsonSymbols(out, shown.views());
  }
  return Json::parse(text);
}

// Calls visit(frame, module, offset) for each frame that is in a module.
template <typename Visitor>
void ForEachFrame(Json& report, size_t module_count, Visitor visit) {
  for (Json& thread : report.at("threads").get_ref<Json::array_t&>()) {
    for (Json& frame : thread.at("frames").get_ref<Json::array_t&>()) {
      if (!frame.contains("module")) continue;
      const auto module = frame.at("module").get<size_t>();
      uint64_t offset = 0;
      if (module >= module_count ||
          !absl::SimpleHexAtoi(frame.at("offset").get<std::string>(),
                               &offset)) {
        throw std::invalid_argument("a frame has a bad module or offset");
      }
      visit(frame, module, offset);
    }
  }
}

// Throws if the report is not shaped as it should be.
void Complete(Json& report, const Lookup& lookup) {
  ReportLookup modules;
  for (const Json& module :
       report.at("modules").get_ref<const Json::array_t&>()) {
    modules.AddModule(module.at("path").get<std::string>(),
                      module.value("build_id", ""));
  }
  ForEachFrame(report, modules.module_count(),
               [&](Json&, size_t module, uint64_t offset) {
                 modules.Want(module, offset);
               });
  modules.Run(lookup);
  ForEachFrame(
      report, modules.module_count(),
      [&](Json& frame, size_t module, uint64_t offset) {
        const auto& old = frame.at("symbols").get_ref<const Json::array_t&>();
        const auto has = [&](const char* key) {
          return !old.empty() && old.back().contains(key);
        };
        if (const auto* places = modules.Improved(
                module, offset, old.size(), has("function"), has("line"))) {
          frame["symbols"] = SymbolsOf(*places);
        }
      });
}

// Whether the object that opens at `start` has the format's name as a value of
// its own. A tool may have sorted the keys, which puts "crash" before it.
bool IsReport(Lines lines, size_t start) {
  constexpr size_t kMaxLinesBefore = 64;
  Nesting nesting;
  for (size_t i = 0; i < std::min(lines.size(), kMaxLinesBefore); ++i) {
    const std::string_view piece =
        i == 0 ? lines[0].substr(start)
               : WithoutPrefix(lines[i], lines[0].substr(0, start));
    const size_t name = FindFormatName(piece);
    if (nesting.Feed(piece.substr(0, name))) return false;
    if (name != kNone) return nesting.depth() == 1;
  }
  return false;
}

// Where the object opens, if the line starts a report.
size_t FindStart(Lines lines) {
  constexpr int kMaxObjectsBefore = 8;
  const std::string_view first = Trimmed(lines[0]);
  size_t start = FindFormatName(first);
  if (start == kNone)
    return first.ends_with('{') && IsReport(lines, first.size() - 1)
               ? first.size() - 1
               : kNone;
  for (int i = 0; i < kMaxObjectsBefore && start != 0 &&
                  (start = first.rfind('{', start - 1)) != kNone;
       ++i) {
    if (IsReport(lines.first(1), start)) return start;
  }
  return kNone;
}

}  // namespace

std::optional<absl::StatusOr<Completed>> CompleteJsonReport(
    Lines lines, const Lookup& lookup) {
  const size_t start = FindStart(lines);
  if (start == kNone) return std::nullopt;
  const std::string_view prefix = lines[0].substr(0, start);
  std::string text;
  std::optional<std::string_view> suffix;
  Nesting nesting;
  size_t count = 0;
  for (int names = 0; count < lines.size() && !suffix; ++count) {
    if (count > 0 && prefix.size() > kMaxPrefixSize)
      return absl::OutOfRangeError(
          "the JSON report has several lines, after a prefix of over 4,096 "
          "bytes");
    // The next report has begun.
    if (FindFormatName(lines[count]) != kNone && ++names > 1) break;
    const std::string_view piece = count == 0
                                       ? lines[0].substr(start)
                                       : WithoutPrefix(lines[count], prefix);
    const std::optional<size_t> end = nesting.Feed(piece);
    text += piece.substr(0, end.value_or(kNone));
    if (end) suffix = piece.substr(*end);
  }
  if (!suffix) return absl::DataLossError("the JSON report is cut short");
  if (nesting.deepest() > kMaxDepth)
    return absl::OutOfRangeError("the JSON report nests more than 64 deep");
  if (nesting.most_keys() > kMaxKeys)
    return absl::OutOfRangeError(
        "an object of the JSON report has more than 1,024 keys");
  try {
    Json report = Json::parse(text);
    if (report.at("version").get<uint64_t>() > crash::kFormatVersion) {
      return absl::UnimplementedError(
          "the report is of a later format than this unspool knows");
    }
    Complete(report, lookup);
    const std::string written = report.dump(
        count > 1 && prefix.empty() ? 2 : -1, ' ', /*ensure_ascii=*/true);
    return Completed{std::string(prefix) + written + std::string(*suffix),
                     count};
  } catch (const std::exception& error) {
    return absl::DataLossError(std::string("the JSON report is damaged: ") +
                               error.what());
  }
}

}  // namespace unspool::cli
