#include "cli/report.h"

#include <algorithm>
#include <cstdio>

#include "cli/input_file.h"
#include "cli/terminal.h"
#include "profile/format/files.h"
#include "profile/format/listings.h"

namespace unspool::cli {
namespace {

class ReportCommand : public Command {
 public:
  Usage Describe() override {
    return {"report",
            "Print the top functions of a profile, or convert it.",
            {{"FILE", "", &input_path_,
              "A profile, as pprof or folded stacks, or - for standard input.",
              true},
             {"-o,--output", "FILE", &output_path_,
              "Convert it to .pb.gz, .folded or .html."},
             {"--hot", "", &lists_instructions_,
              "List the instructions that make up 80% of the events."},
             FullTextOption(&is_full_),
             {"-n,--top", "COUNT", &count_, "List so many functions (25)."}},
            "Examples:\n"
            "  unspool report unspool.pb.gz\n"
            "  unspool report unspool.pb.gz -o flames.html"};
  }

  int Run() override {
    if (is_full_) AskForFullText();
    if (count_ < 1) return Fail("--top takes a positive number", kExitBadUsage);
    if (lists_instructions_ && !output_path_.empty())
      return Fail("--hot prints a list, and cannot go with -o", kExitBadUsage);
    const auto bytes = ReadInputFile(input_path_);
    if (!bytes.ok()) return Fail(bytes.status());
    const auto profile = profile::Parse(*bytes);
    if (!profile.ok())
      return Fail("cannot read " + NameOfInput(input_path_) + ": " +
                  std::string(profile.status().message()));
    if (!output_path_.empty()) {
      const absl::Status saved = profile::Save(*profile, output_path_);
      return saved.ok() ? 0 : Fail(saved);
    }
    if (profile->samples.empty())
      return Fail(NameOfInput(input_path_) + " has no samples");
    if (lists_instructions_ &&
        std::ranges::all_of(profile->locations, [](const auto& location) {
          return location.address == 0;
        })) {
      return Fail(
          NameOfInput(input_path_) +
          " has no addresses; --hot needs a .pb.gz from 'unspool record'");
    }
    if (lists_instructions_ && profile->HasNegativeWeights()) {
      return Fail(NameOfInput(input_path_) +
                  " has negative values, which --hot cannot add up to 80%");
    }
    std::fputs((lists_instructions_ ? ListHotInstructions(*profile)
                                    : ListTopFunctions(*profile, count_))
                   .c_str(),
               stdout);
    return 0;
  }

 private:
  std::string input_path_;
  std::string output_path_;
  bool lists_instructions_ = false;
  bool is_full_ = false;
  int64_t count_ = 25;
};

}  // namespace

std::unique_ptr<Command> MakeReportCommand() {
  return std::make_unique<ReportCommand>();
}

}  // namespace unspool::cli
