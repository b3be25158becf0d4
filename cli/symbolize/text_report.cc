#include "cli/symbolize/text_report.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "absl/strings/ascii.h"
#include "base/text/escaping.h"
#include "base/text/stack_writer.h"
#include "crash/format/format.h"
#include "symbolize/shown_places.h"

namespace unspool::cli {
namespace {

// Takes things off the front of a line. What fails takes nothing.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }

  bool Take(std::string_view expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(expected.size());
    return true;
  }

  bool TakeBlanks() {
    const size_t count = std::min(rest_.find_first_not_of(" \t"), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  bool TakeNumber(uint64_t* number, int base) {
    const auto [end, error] =
        std::from_chars(rest_.begin(), rest_.end(), *number, base);
    if (error == std::errc()) rest_.remove_prefix(end - rest_.begin());
    return error == std::errc();
  }

  // 0x and all 16 digits.
  bool TakeAddress(uint64_t* address) {
    const size_t before = rest_.size();
    return Take("0x") && TakeNumber(address, 16) && before - rest_.size() == 18;
  }

  std::string_view TakeWord() {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t"));
    rest_.remove_prefix(word.size());
    return word;
  }

 private:
  std::string_view rest_;
};

// A line without its colours, which a terminal's log keeps, and its end.
struct Line {
  explicit Line(std::string_view raw) {
    const size_t size = raw.find_last_not_of(" \t\r\n") + 1;
    ending = raw.substr(size);
    for (size_t i = 0; i < size; ++i) {
      const size_t last = raw.compare(i, 2, "\x1b[") == 0
                              ? raw.find_first_not_of("0123456789;", i + 2)
                              : kNone;
      if (last != kNone && raw[last] == 'm') {
        i = last;
      } else {
        text += raw[i];
      }
    }
  }

  std::string text;
  std::string_view ending;
};

struct ParsedFrame {
  // Where the # is.
  size_t start = 0;
  uint64_t number = 0;
  uint64_t pc = 0;
  bool has_function = false;
  bool has_line = false;
  bool is_inlined = false;
  bool is_guessed = false;
  std::optional<uint64_t> offset = {};
};

std::optional<ParsedFrame> ParseFrame(std::string_view line) {
  for (size_t start = line.find('#'); start != kNone && line.ends_with(']');
       start = line.find('#', start + 1)) {
    ParsedFrame frame = {start};
    Scanner scanner(line.substr(start + 1));
    if (!scanner.TakeNumber(&frame.number, 10) || !scanner.TakeBlanks() ||
        !scanner.TakeAddress(&frame.pc) || !scanner.TakeBlanks()) {
      continue;
    }
    const std::string_view rest = scanner.rest();
    frame.has_function = !rest.starts_with("?? ");
    const size_t place_end = rest.rfind(" [");
    const size_t colon = rest.find_last_not_of("0123456789", place_end - 1);
    frame.has_line = place_end != kNone && colon != kNone && rest[colon] == ':';
    frame.is_inlined = rest.ends_with(" [inlined]");
    Scanner origin(rest.substr(std::min(rest.rfind("+0x"), rest.size())));
    if (uint64_t offset = 0;
        origin.Take("+0x") && origin.TakeNumber(&offset, 16)) {
      frame.is_guessed = origin.Take(", guessed");
      if (origin.rest() == "]") frame.offset = offset;
    }
    return frame;
  }
  return std::nullopt;
}

class TextReport {
 public:
  explicit TextReport(Lines lines) : raw_(lines) {}

  absl::Status Read() {
    bool is_in_modules = false;
    for (const std::string_view raw : raw_) {
      Line line(raw);
      if (!lines_.empty() && line.text.find(crash::kTextTitleEnd) != kNone &&
          line.text.ends_with(") ***"))
        break;
      lines_.push_back(std::move(line));
      const std::string& text = lines_.back().text;
      if (text.ends_with(crash::kTextEnd)) return absl::OkStatus();
      is_folded_ |= text.ends_with(kFoldEnd);
      is_in_modules ? ReadModule(text) : void(++lines_before_modules_);
      is_in_modules |= text.ends_with(crash::kTextModules);
    }
    if (is_in_modules) return absl::OkStatus();
    return absl::DataLossError(
        "the report ends before its list of modules, so its frames cannot be "
        "looked up");
  }

  Completed Complete(const Lookup& lookup) {
    std::vector<std::optional<ParsedFrame>> frames;
    // The title, or a path, may look like a frame.
    for (const Line& line : std::span(lines_).first(lines_before_modules_)) {
      frames.push_back(frames.empty() ? std::nullopt : ParseFrame(line.text));
      if (const Module* module = ModuleOf(frames.back()))
        lookup_.Want(module->number, *frames.back()->offset);
    }
    lookup_.Run(lookup);

    std::vector<std::string> output(raw_.begin(), raw_.begin() + lines_.size());
    // The lines of one frame so far. Another program's may come between them.
    std::vector<size_t> group;
    for (size_t i = 0; i < frames.size(); ++i) {
      if (!frames[i]) continue;
      const ParsedFrame& frame = *frames[i];
      if (!group.empty() && (!frames[group.back()]->is_inlined ||
                             frames[group.back()]->pc != frame.pc))
        group.clear();
      group.push_back(i);
      // What it lacks of its inlined calls was left out on purpose.
      if (is_folded_ && frame.has_line) continue;
      const Module* module = ModuleOf(frame);
      const symbolize::Places* places =
          module == nullptr
              ? nullptr
              : lookup_.Improved(module->number, *frame.offset, group.size(),
                                 frame.has_function, frame.has_line);
      if (places == nullptr) continue;
      for (const size_t replaced : group) output[replaced].clear();
      output[i] = Rewritten(lines_[i], frame, *module, *places);
    }

    Completed completed = {"", lines_.size()};
    for (const std::string& piece : output) completed.text += piece;
    return completed;
  }

 private:
  struct Module {
    size_t number;
    std::string path;
  };

  // "ADDRESS BUILD-ID PATH", after any prefix.
  void ReadModule(std::string_view line) {
    for (size_t start = line.find("0x"); start != kNone;
         start = line.find("0x", start + 1)) {
      Scanner scanner(line.substr(start));
      uint64_t address = 0;
      if (!scanner.TakeAddress(&address) || !scanner.TakeBlanks()) continue;
      const std::string_view build_id = scanner.TakeWord();
      if (!scanner.TakeBlanks() ||
          (build_id != "-" &&
           !std::ranges::all_of(build_id, absl::ascii_isxdigit)))
        continue;
      const std::string path = Unescaped(scanner.rest());
      modules_.try_emplace(address,
                           Module{lookup_.AddModule(path, build_id), path});
      return;
    }
  }

  // The offset of a return address is one lower than the pc.
  const Module* ModuleOf(const std::optional<ParsedFrame>& frame) const {
    if (!frame || !frame->offset) return nullptr;
    const auto found =
        modules_.find((frame->pc - *frame->offset) & ~uint64_t{1});
    return found == modules_.end() ? nullptr : &found->second;
  }

  static std::string Rewritten(const Line& line, const ParsedFrame& frame,
                               const Module& module,
                               const symbolize::Places& places) {
    const symbolize::ShownPlaces shown(places);
    std::string written;
    {
      TextWriter out(&written);
      WriteFrame(out,
                 {frame.number, frame.pc, shown.views(), module.path,
                  *frame.offset, false, frame.is_guessed},
                 {.is_full = WantsFullText()});
    }
    std::string text;
    for (size_t start = written.find('#'); start != kNone;) {
      const size_t end = written.find('\n', start);
      text.append(line.text, 0, frame.start)
          .append(written, start, end - start)
          .append(line.ending);
      if (line.ending.find_first_of("\r\n") == kNone) text += '\n';
      start = written.find('#', end);
    }
    return text;
  }

  Lines raw_;
  std::vector<Line> lines_;
  size_t lines_before_modules_ = 0;
  bool is_folded_ = false;
  // By load address.
  std::map<uint64_t, Module> modules_;
  ReportLookup lookup_;
};

}  // namespace

std::optional<absl::StatusOr<Completed>> CompleteTextReport(
    Lines lines, const Lookup& lookup) {
  const size_t title = lines[0].find(crash::kTextTitleEnd);
  if (title == kNone) return std::nullopt;
  Scanner scanner(lines[0].substr(title + crash::kTextTitleEnd.size()));
  if (uint64_t version = 0;
      !scanner.TakeNumber(&version, 10) || version > crash::kFormatVersion) {
    return absl::UnimplementedError(
        "the report is of a later format than this unspool knows");
  }
  TextReport report(lines);
  if (absl::Status read = report.Read(); !read.ok()) return read;
  return report.Complete(lookup);
}

}  // namespace unspool::cli
