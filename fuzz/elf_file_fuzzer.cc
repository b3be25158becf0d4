// An ELF file, as the command reads it: compressed sections, symbols, and all
// that unspool inspect and unspool check do. libdwarf is left out.
#include "cli/inspect/reports.h"
#include "fuzz/harness.h"

namespace unspool::fuzz {

void Fuzz(Input input) {
  // Most goes to analysis: up to 8,000 instructions for each 64 bytes.
  const StepLimit limit(20'000'000 + 20'000 * input.size());
  const auto binary =
      cli::Binary::Open(std::string(AsText(input)), "/nowhere/file");
  if (!binary.ok()) return FUZZ_CHECK(!binary.status().message().empty());
  symbolize::Budget budget(1 << 20, [] { return false; });
  for (const char* name : {".debug_info", ".debug_frame", ".gnu_debugdata"}) {
    if (const auto* section = (*binary)->file().Find(name))
      (*binary)->file().Load(*section, {&budget, false});
  }
  for (const symbolize::PltStub& stub :
       FindPltStubs((*binary)->file(), {&budget, false}))
    FUZZ_CHECK(stub.code.size() <= 24);
  FUZZ_CHECK(budget.used() == 0);

  (*binary)->LoadSymbols({});
  const cli::Subject subject(**binary);
  uint64_t end = 0;
  for (const cli::Function& function : subject.functions) {
    FUZZ_CHECK(!function.code.empty() && function.code.start >= end);
    end = function.code.end;
  }
  const absl::StatusOr<cli::FileReport> report =
      input.size() % 2 == 0 ? ReportDisagreements(subject)
                            : ReportCoverage(subject);
  if (!report.ok()) return;
  FUZZ_CHECK(report->text.find('\x1b') == std::string::npos);
}

}  // namespace unspool::fuzz
