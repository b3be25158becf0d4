#include "cli/report/command.h"

#include <algorithm>
#include <cstdio>

#include "cli/input_file.h"
#include "cli/report/perf_import.h"
#include "cli/symbolize/symbol_options.h"
#include "cli/terminal.h"
#include "profile/difference.h"
#include "profile/format/files.h"
#include "profile/format/listings.h"
#include "profile/merger.h"
#include "profile/outside/perf_data.h"
#include "profile/selection.h"

namespace unspool::cli {
namespace {

using profile::Profile;

absl::Status About(const std::string& action, const std::string& path,
                   const absl::Status& status) {
  return {status.code(), action + " " + NameOfInput(path) + ": " +
                             std::string(status.message())};
}

class ReportCommand : public Command {
 public:
  Usage Describe() override {
    Usage usage = {
        "report",
        "Print the top functions of a profile, or convert it.",
        {{"FILE", "", &input_paths_,
          "pprof, folded stacks or perf.data, or - for standard input. Several "
          "are added up.",
          true},
         {"-o,--output", "FILE", &output_path_,
          "Convert it to .pb.gz, .folded or .html."},
         {"--function", "NAME", &function_, "List its callers and callees."},
         {"--lines", "", &lists_lines_,
          "List source lines in place of functions."},
         {"--hot", "", &lists_instructions_,
          "List the instructions that make up 80% of the events."},
         {"--sort", "self|total", &order_,
          "By a function's own weight (self), or with its callees'."},
         {"--thread", "NAME|ID", &thread_, "Take only such threads."},
         {"--process", "NAME|ID", &process_, "Take only such processes."},
         {"--value", "NAME", &value_,
          "Take this sample type, or this event of perf.data."},
         {"--base", "FILE", &base_paths_,
          "Show the change from this profile. May be repeated."},
         FullTextOption(&is_full_),
         {"-n,--top", "COUNT", &count_, "List so many functions (25)."}},
        "Examples:\n"
        "  unspool report unspool.pb.gz\n"
        "  unspool report unspool.pb.gz --function malloc\n"
        "  unspool report perf.data -o flames.html\n"
        "  unspool report after.pb.gz --base before.pb.gz -o change.html"};
    symbol_options_.AddTo(usage);
    return usage;
  }

  int Run() override {
    if (is_full_) AskForFullText();
    if (count_ < 1)
      return Fail("-n or --top takes a positive number", kExitBadUsage);
    if (order_ != "self" && order_ != "total")
      return Fail("--sort is self or total", kExitBadUsage);
    const int list_count =
        int{lists_instructions_} + int{lists_lines_} + int{!function_.empty()};
    if (list_count > 1)
      return Fail("give only one of --hot, --lines and --function",
                  kExitBadUsage);
    if (list_count != 0 && !output_path_.empty())
      return Fail(std::string(lists_instructions_ ? "--hot"
                              : lists_lines_      ? "--lines"
                                                  : "--function") +
                      " prints a list, and cannot go with -o",
                  kExitBadUsage);
    const auto symbols = symbol_options_.Check();
    if (!symbols.ok()) return Fail(symbols.status(), kExitBadUsage);
    // Before the wait for a large file.
    if (const absl::Status writable =
            output_path_.empty() ? absl::OkStatus()
                                 : profile::CheckOutputPath(output_path_);
        !writable.ok())
      return Fail(writable);
    const absl::StatusOr<Profile> profile = ReadAll(*symbols);
    if (!profile.ok()) return Fail(profile.status());
    if (output_path_.empty()) return List(*profile);
    // Folded stacks have no place for it.
    for (const std::string& note : profile->notes) {
      if (note.starts_with(kPartialNote)) Say("warning: " + note);
    }
    const absl::Status saved = profile::Save(*profile, output_path_);
    return saved.ok() ? 0 : Fail(saved);
  }

 private:
  absl::StatusOr<Profile> Read(const std::string& path,
                               const symbolize::Options& symbols) const {
    const absl::StatusOr<InputStream> stream = OpenInputFile(path);
    if (!stream.ok()) return stream.status();
    std::string start(profile::PerfData::kMagic.size(), '\0');
    start.resize(std::fread(start.data(), 1, start.size(), stream->get()));
    if (start == profile::PerfData::kMagic) {
      absl::StatusOr<Profile> imported =
          ImportPerfData(stream->get(), value_, symbols);
      return imported.ok() ? std::move(imported)
                           : About("cannot read", path, imported.status());
    }
    const absl::StatusOr<std::string> bytes =
        ReadRest(stream->get(), path, start);
    if (!bytes.ok()) return bytes.status();
    absl::StatusOr<Profile> parsed = profile::Parse(*bytes);
    if (!parsed.ok()) return About("cannot read", path, parsed.status());
    const absl::Status chosen =
        value_.empty() ? absl::OkStatus() : SelectValue(*parsed, value_);
    return chosen.ok() ? std::move(parsed) : About("in", path, chosen);
  }

  absl::StatusOr<Profile> ReadMerged(const symbolize::Options& symbols) const {
    if (input_paths_.size() == 1 && base_paths_.empty())
      return Read(input_paths_[0], symbols);
    profile::Merger merger;
    for (const auto* const paths : {&input_paths_, &base_paths_}) {
      for (const std::string& path : *paths) {
        absl::StatusOr<Profile> part = Read(path, symbols);
        if (!part.ok()) return part;
        if (!part->program.empty()) LabelProcess(*part, 0);
        if (paths == &base_paths_) MakeBaseline(*part);
        if (const absl::Status added = merger.Add(*std::move(part));
            !added.ok())
          return About(
              paths == &base_paths_ ? "cannot compare with" : "cannot add",
              path, added);
      }
    }
    Profile sum = merger.Take();
    RootAlike(sum);
    return sum;
  }

  absl::StatusOr<Profile> ReadAll(const symbolize::Options& symbols) const {
    absl::StatusOr<Profile> profile = ReadMerged(symbols);
    absl::Status status = profile.status();
    if (status.ok() && !process_.empty())
      status = SelectProcess(*profile, process_);
    if (status.ok() && !thread_.empty())
      status = SelectThread(*profile, thread_);
    if (!status.ok()) return status;
    const size_t in_base = std::ranges::count_if(
        profile->samples, [&](const profile::Sample& sample) {
          return std::ranges::count(profile->label_sets[sample.label_set],
                                    profile::BaseLabel()) != 0;
        });
    if (!base_paths_.empty() && !(thread_ + process_).empty() &&
        (in_base == 0 || in_base == profile->samples.size()))
      return absl::NotFoundError(
          "only one side of the difference has that thread or process. IDs "
          "differ between runs, so give a name that both have");
    return profile;
  }

  int List(const Profile& profile) const {
    const std::string name = input_paths_.size() == 1
                                 ? NameOfInput(input_paths_[0])
                                 : "the sum of the files";
    if (profile.samples.empty()) return Fail(name + " has no samples");
    const auto any_location = [&](auto has) {
      return std::ranges::any_of(profile.locations, has);
    };
    if (lists_instructions_ &&
        !any_location([](const auto& at) { return at.address != 0; }))
      return Fail(
          name +
          " has no addresses; --hot needs a .pb.gz from 'unspool record'");
    if (lists_instructions_ && profile.HasNegativeWeights())
      return Fail(name +
                  " has negative values, which --hot cannot add up to 80%");
    if (lists_lines_ && !any_location([](const auto& at) {
          return !at.places.empty() && at.places[0].line != 0;
        }))
      return Fail(name +
                  " has no source lines; they need debug info, and a .pb.gz or "
                  "perf.data");
    const profile::Order order =
        order_ == "self" ? profile::Order::kBySelf : profile::Order::kByTotal;
    const std::string text =
        lists_instructions_ ? ListHotInstructions(profile)
        : lists_lines_      ? ListTopLines(profile, count_, order)
        : function_.empty() ? ListTopFunctions(profile, count_, order)
                            : ListCallersAndCallees(profile, function_, count_);
    if (text.empty())
      return Fail(name + " has no function with '" + function_ +
                  "' in its name");
    std::fputs(text.c_str(), stdout);
    return 0;
  }

  std::vector<std::string> input_paths_;
  std::vector<std::string> base_paths_;
  std::string output_path_;
  std::string function_;
  std::string order_ = "self";
  std::string thread_;
  std::string process_;
  std::string value_;
  bool lists_lines_ = false;
  bool lists_instructions_ = false;
  bool is_full_ = false;
  int64_t count_ = 25;
  SymbolOptions symbol_options_;
};

}  // namespace

std::unique_ptr<Command> MakeReportCommand() {
  return std::make_unique<ReportCommand>();
}

}  // namespace unspool::cli
