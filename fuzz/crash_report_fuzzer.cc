// A log with saved crash reports, as text or JSON.
#include <algorithm>
#include <iostream>
#include <vector>

#include "cli/symbolize/saved_report.h"
#include "fuzz/harness.h"

namespace unspool::fuzz {
namespace {

using Answers = std::vector<symbolize::Places>;

Answers FindNothing(const cli::Request& request) {
  return Answers(request.addresses.size());
}

// With names that look like parts of a report.
Answers FindEverything(const cli::Request& request) {
  return Answers(request.addresses.size(),
                 {{"_ZN1a1bEv", "x [y+0x1].cc", 3, 4},
                  {"\n*** End of report ***\n\"\xff", "z at w.cc", 5}});
}

}  // namespace

void Fuzz(Input input) {
  const StepLimit limit(200'000 + 3000 * input.size());
  const std::string_view log = AsText(input);
  const cli::Completion unchanged = cli::CompleteReports(log, FindNothing);
  FUZZ_CHECK(unchanged.report_count != 0 || unchanged.text == log);

  // What comes out is as good a report, and has nothing more to gain.
  const cli::Completion once = cli::CompleteReports(log, FindEverything);
  const cli::Completion twice = cli::CompleteReports(once.text, FindEverything);
  FUZZ_CHECK(once.report_count == unchanged.report_count &&
             twice.report_count == once.report_count);
  if (twice.text != once.text) {
    const size_t same =
        std::ranges::mismatch(once.text, twice.text).in1 - once.text.begin();
    for (const std::string& text : {once.text, twice.text})
      std::cerr << text.substr(same - std::min<size_t>(same, 200), 400)
                << "\n\n";
    FUZZ_CHECK(!"a second pass changes nothing");
  }
}

}  // namespace unspool::fuzz
