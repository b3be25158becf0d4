#include "cli/symbolize/saved_report.h"

#include <cerrno>
#include <cstring>

#include "absl/strings/str_split.h"
#include "cli/command.h"
#include "cli/input_file.h"
#include "cli/symbolize/json_report.h"
#include "cli/symbolize/text_report.h"
#include "cli/terminal.h"

namespace unspool::cli {
namespace {

// Each keeps its line end.
std::vector<std::string_view> SplitLines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const size_t after =
        std::min(text.find_first_not_of('\r', end), text.size());
    lines.push_back(text.substr(
        0, after < text.size() && text[after] == '\n' ? after + 1 : after));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

std::string WhyNoReport(std::string_view log) {
  if (log.starts_with("\177ELF"))
    return "is an ELF file; to name addresses in it, use -e";
  if (log.starts_with("\xff\xfe") || log.starts_with("\xfe\xff"))
    return "is UTF-16; save it as UTF-8";
  if (log.starts_with("\x1f\x8b"))
    return "is compressed; pipe it through zcat, and give - as the report";
  return "has no unspool crash report in it";
}

}  // namespace

Completion CompleteReports(std::string_view log, const Lookup& lookup) {
  const std::vector<std::string_view> lines = SplitLines(log);
  Completion completion;
  for (size_t next = 0; next < lines.size();) {
    const Lines rest = Lines(lines).subspan(next);
    std::optional<absl::StatusOr<Completed>> report =
        CompleteTextReport(rest, lookup);
    if (!report) report = CompleteJsonReport(rest, lookup);
    completion.report_count += report.has_value();
    if (report && report->ok()) {
      completion.text += (*report)->text;
      next += (*report)->line_count;
      continue;
    }
    completion.text += lines[next++];
    if (report)
      completion.errors.push_back(
          absl::StrCat("line ", next, ": ", report->status().message()));
  }
  return completion;
}

int CompleteSavedReport(const std::string& path,
                        IsolatedSymbolizer& symbolizer) {
  const absl::StatusOr<std::string> log = ReadInputFile(path);
  if (!log.ok()) return Fail(log.status());
  const Completion completion = CompleteReports(
      *log,
      [&](const Request& request) { return symbolizer.FindOrWarn(request); });
  if (completion.report_count == 0)
    return Fail(NameOfInput(path) + " " + WhyNoReport(*log));
  std::fwrite(completion.text.data(), 1, completion.text.size(), stdout);
  for (const std::string& error : completion.errors)
    Say(NameOfInput(path) + ", " + error);
  return completion.errors.empty() ? 0 : kExitFailure;
}

}  // namespace unspool::cli
