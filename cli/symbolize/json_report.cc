#include "cli/symbolize/json_report.h"

#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "crash/format/format.h"
#include "crash/format/report_json.h"
#include "symbolize/shown_places.h"

namespace unspool::cli {
namespace {

using Json = nlohmann::ordered_json;

// A report nests eight deep, and the library recurses to copy or print.
constexpr int kMaxDepth = 64;
// The library searches the keys of an object one by one.
constexpr int kMaxKeys = 1024;
// It is matched against every line.
constexpr size_t kMaxPrefixSize = 4096;

// The last brace that `text` opens and does not close. Brackets do not count,
// since colours in a log's prefix have unpaired ones.
size_t FindOpenBrace(std::string_view text) {
  size_t depth = 0;
  bool is_in_string = false;
  for (size_t i = text.size(); i-- > 0;) {
    if (text[i] == '\n' || text[i] == '\r') {
      // No string spans lines, but a prefix may have a lone quote.
      is_in_string = false;
    } else if (text[i] == '"') {
      size_t backslashes = 0;
      while (backslashes < i && text[i - 1 - backslashes] == '\\')
        ++backslashes;
      is_in_string ^= backslashes % 2 == 0;
    } else if (!is_in_string && text[i] == '}') {
      ++depth;
    } else if (!is_in_string && text[i] == '{' && depth-- == 0) {
      return i;
    }
  }
  return kNone;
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
  std::vector<Json*> stacks;
  for (const std::string_view list :
       {"/threads", "/fibers", "/crash/exceptions"}) {
    const Json::json_pointer pointer{std::string(list)};
    if (list != "/threads" && !report.contains(pointer)) continue;
    for (Json& stack : report.at(pointer).get_ref<Json::array_t&>())
      stacks.push_back(&stack);
  }
  for (Json* stack : stacks) {
    for (Json& frame : stack->at("frames").get_ref<Json::array_t&>()) {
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

// A JSON object, without the prefixes of its lines.
struct Extracted {
  std::string text;
  // How much of the log it took.
  size_t size = 0;
  size_t line_count = 0;
};

// `rest` starts with the object's brace. `prefix` is what stands before that,
// if each line has the like.
absl::StatusOr<Extracted> Extract(std::string_view rest,
                                  std::string_view prefix) {
  Extracted object;
  Nesting nesting;
  for (bool has_ended = false; !has_ended; ++object.line_count) {
    if (object.size == rest.size())
      return absl::DataLossError("the JSON report is cut short");
    if (object.line_count > 0 && prefix.size() > kMaxPrefixSize)
      return absl::OutOfRangeError(
          "the JSON report has several lines, after a prefix of over 4,096 "
          "bytes");
    const std::string_view line = FirstLine(rest.substr(object.size));
    const std::string_view piece =
        object.line_count == 0 ? line : WithoutPrefix(line, prefix);
    const std::optional<size_t> end = nesting.Feed(piece);
    object.text += piece.substr(0, end.value_or(kNone));
    object.size += line.size() - piece.size() + end.value_or(piece.size());
    has_ended = end.has_value();
  }
  if (nesting.deepest() > kMaxDepth)
    return absl::OutOfRangeError("the JSON report nests more than 64 deep");
  if (nesting.most_keys() > kMaxKeys)
    return absl::OutOfRangeError(
        "an object of the JSON report has more than 1,024 keys");
  return object;
}

}  // namespace

// Each search goes back no further than to the name before, so that the log is
// read a few times at most.
std::vector<JsonExtent> FindJsonReports(std::string_view log) {
  const std::string name = "\"" + std::string(crash::kJsonFormatName) + "\"";
  std::vector<JsonExtent> reports;
  size_t searched = 0;
  for (size_t at = log.find(name); at != kNone;
       at = log.find(name, at + name.size())) {
    const std::string_view before = log.substr(searched, at - searched);
    // A thread or a program may have the same name.
    if (!before.substr(0, before.rfind('"') + 1).ends_with("\"format\""))
      continue;
    if (!reports.empty())
      reports.back().limit = std::min(reports.back().limit, at);
    if (const size_t brace = FindOpenBrace(before); brace != kNone)
      reports.push_back({searched + brace, log.size()});
    searched = at + name.size();
  }
  return reports;
}

absl::StatusOr<CompletedJson> CompleteJsonReport(std::string_view text,
                                                 std::string_view prefix,
                                                 const Lookup& lookup) {
  // A logger may put its prefix before each line, or only before the first.
  absl::StatusOr<Extracted> object = Extract(text, "");
  if (!object.ok() || (object->line_count > 1 && !Json::accept(object->text)))
    object = Extract(text, prefix);
  if (!object.ok()) return object.status();
  try {
    Json report = Json::parse(object->text);
    if (report.at("version").get<uint64_t>() > crash::kFormatVersion) {
      return absl::UnimplementedError(
          "the report is of a later format than this unspool knows");
    }
    Complete(report, lookup);
    const int indent = object->line_count > 1 && prefix.empty() ? 2 : -1;
    return CompletedJson{report.dump(indent, ' ', /*ensure_ascii=*/true),
                         object->size};
  } catch (const std::exception& error) {
    return absl::DataLossError(std::string("the JSON report is damaged: ") +
                               error.what());
  }
}

}  // namespace unspool::cli
