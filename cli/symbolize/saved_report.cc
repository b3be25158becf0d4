#include "cli/symbolize/saved_report.h"

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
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
    lines.push_back(FirstLine(text));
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
  const std::vector<JsonExtent> extents = FindJsonReports(log);
  auto json = extents.begin();
  Completion completion;
  // The text so far stands for this much of the log.
  size_t done = 0;
  const auto copy_up_to = [&](size_t end) {
    if (end > done) completion.text += log.substr(done, end - done);
    done = std::max(done, end);
  };
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto tally = [&](const absl::Status& status) {
      ++completion.report_count;
      if (!status.ok())
        completion.errors.push_back(
            absl::StrCat("line ", i + 1, ": ", status.message()));
      return status.ok();
    };
    const size_t start = lines[i].data() - log.data();
    const size_t end = start + lines[i].size();
    if (done == start) {
      const auto report = CompleteTextReport(Lines(lines).subspan(i), lookup);
      if (report && tally(report->status())) {
        completion.text += (*report)->text;
        const std::string_view last = lines[i + (*report)->line_count - 1];
        done = last.data() + last.size() - log.data();
      }
    }
    for (; json != extents.end() && json->start < end; ++json) {
      if (json->start < done) continue;
      const auto report =
          CompleteJsonReport(log.substr(json->start, json->limit - json->start),
                             log.substr(start, json->start - start), lookup);
      if (!tally(report.status())) continue;
      copy_up_to(json->start);
      completion.text += report->text;
      done += report->size;
    }
    copy_up_to(end);
  }
  return completion;
}

int CompleteSavedReport(const std::string& path,
                        IsolatedSymbolizer& symbolizer) {
  const absl::StatusOr<std::string> log = ReadInputFile(path);
  if (!log.ok()) return Fail(log.status());
  const Completion completion =
      CompleteReports(*log, [&](const Request& request) {
        symbolize::Answer answer = symbolizer.Find(request);
        symbolizer.SayOnce(answer.Remark(request.source.path));
        return std::move(answer.places);
      });
  if (completion.report_count == 0)
    return Fail(NameOfInput(path) + " " + WhyNoReport(*log));
  std::fwrite(completion.text.data(), 1, completion.text.size(), stdout);
  for (const std::string& error : completion.errors)
    Say(NameOfInput(path) + ", " + error);
  return completion.errors.empty() ? 0 : kExitFailure;
}

}  // namespace unspool::cli
