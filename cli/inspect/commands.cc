#include "cli/inspect/commands.h"

#include <cstdio>

#include "cli/input_file.h"
#include "cli/inspect/reports.h"
#include "cli/symbolize/symbol_options.h"
#include "cli/terminal.h"

namespace unspool::cli {
namespace {

constexpr int kExitBadFile = 2;

class FileCommand : public Command {
 public:
  int Run() final {
    const auto refuse = [](const absl::Status& status) {
      return Fail(status, kExitBadFile);
    };
    auto filter = profile::FunctionFilter::Make(included_, excluded_);
    if (!filter.ok()) return refuse(filter.status());
    for (const std::string& folder : debug_directories_) {
      if (const absl::Status status = CheckDebugDirectory(folder); !status.ok())
        return refuse(status);
    }
    auto contents = ReadInputFile(path_);
    if (!contents.ok()) return refuse(contents.status());
    const auto binary = Binary::Open(*std::move(contents), path_);
    if (!binary.ok()) return refuse(binary.status());
    if (const symbolize::Status status =
            (*binary)->LoadSymbols(debug_directories_);
        !status.ok())
      Say(status.message());

    Subject subject(**binary);
    subject.filter = *std::move(filter);
    if (std::ranges::none_of(subject.functions, [&](const Function& function) {
          return function.IsChosenBy(subject.filter);
        }))
      return Fail(
          "--include and --exclude leave no function of '" + path_ + "'",
          kExitBadUsage);
    const absl::StatusOr<FileReport> report = Examine(subject);
    if (!report.ok()) return refuse(report.status());
    std::fputs((is_json_ ? report->json.dump(
                               1, ' ', true,
                               nlohmann::json::error_handler_t::replace) +
                               "\n"
                         : report->text)
                   .c_str(),
               stdout);
    if (FinishOutput(0) != 0) return kExitBadFile;
    return report->has_faults ? kExitFailure : 0;
  }

 protected:
  std::vector<Option> CommonOptions() {
    return {
        {"FILE", "", &path_, "A program, a library or an object file.", true},
        {"--include", "REGEX", &included_,
         "Only functions whose name has a match. May be repeated."},
        {"--exclude", "REGEX", &excluded_,
         "No function whose name has a match, even if included."},
        {"--json", "", &is_json_, "Print JSON."},
        {"-d,--debug-dir", "DIR", &debug_directories_,
         "Look for symbols here too. May be repeated."}};
  }

  bool has_filter() const { return !included_.empty() || !excluded_.empty(); }

 private:
  virtual absl::StatusOr<FileReport> Examine(const Subject& subject) = 0;

  std::string path_;
  std::vector<std::string> included_;
  std::vector<std::string> excluded_;
  std::vector<std::string> debug_directories_;
  bool is_json_ = false;
};

class InspectCommand : public FileCommand {
 public:
  Usage Describe() override {
    Usage usage = {"inspect",
                   "Show how a file's code is unwound, and what has no CFI.",
                   CommonOptions(),
                   "Examples:\n"
                   "  unspool inspect libengine.so --exclude '^_(init|fini)$'\n"
                   "  unspool inspect libengine.so --at 0x4c2b"};
    usage.options.push_back({"--at", "ADDRESS|SYMBOL", &places_,
                             "Show the rules there beside the disassembly."});
    return usage;
  }

 private:
  absl::StatusOr<FileReport> Examine(const Subject& subject) override {
    if (places_.empty()) return ReportCoverage(subject);
    if (has_filter())
      return absl::InvalidArgumentError(
          "--at cannot go with --include or --exclude");
    if (places_.size() > 1 || places_[0].empty())
      return absl::InvalidArgumentError("--at takes one address or symbol");
    return ReportRulesAt(subject, places_[0]);
  }

  std::vector<std::string> places_;
};

class CheckCommand : public FileCommand {
 public:
  Usage Describe() override {
    return {"check", "Find CFI that disagrees with what the instructions do.",
            CommonOptions(),
            "The exit status is 0 if nothing is wrong, 1 if some CFI is, and 2 "
            "for a file\nthat cannot be checked."};
  }

 private:
  absl::StatusOr<FileReport> Examine(const Subject& subject) override {
    return ReportDisagreements(subject);
  }
};

}  // namespace

std::unique_ptr<Command> MakeInspectCommand() {
  return std::make_unique<InspectCommand>();
}

std::unique_ptr<Command> MakeCheckCommand() {
  return std::make_unique<CheckCommand>();
}

}  // namespace unspool::cli
