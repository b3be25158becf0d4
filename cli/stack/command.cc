#include "cli/stack/command.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <limits>

#include "cli/stack/targets.h"
#include "cli/symbolize/symbol_options.h"
#include "cli/terminal.h"
#include "crash/format/report_json.h"
#include "crash/format/report_text.h"

namespace unspool::cli {
namespace {

class StackCommand : public Command {
 public:
  Usage Describe() override {
    Usage usage = {
        "stack",
        "Print every thread's stack, of a running process or a core file.",
        {{"PROGRAM", "", &program_,
          "With --core: the program, if it has moved or has no build ID."},
         {"-p,--pid", "PID", &process_, "Stop this process for a moment."},
         {"--core", "FILE", &core_,
          "Read this core file, from the kernel or from gcore."},
         {"--json", "", &is_json_, "Print the JSON of a crash report."},
         FullTextOption(&is_full_),
         {"--no-lines", "", &omits_lines_,
          "Give function names only, which is quicker."},
         {"--explain", "", &explains_,
          "Where a walk ends early, say why each strategy declined."}},
        "Examples:\n"
        "  unspool stack -p 4711\n"
        "  unspool stack --core core.4711 -d files-of-that-machine/"};
    symbol_options_.AddTo(usage);
    return usage;
  }

  int Run() override {
    if (is_full_) AskForFullText();
    const auto symbols = symbol_options_.Check();
    if (!symbols.ok()) return Fail(symbols.status(), kExitBadUsage);
    if ((process_ == kNoProcess) == core_.empty())
      return Fail(
          "give either -p PID or --core FILE (see 'unspool stack --help')",
          kExitBadUsage);
    if (core_.empty() && !program_.empty())
      return Fail("PROGRAM goes only with --core", kExitBadUsage);
    if (core_.empty() &&
        (process_ < 1 || process_ > std::numeric_limits<pid_t>::max()))
      return Fail("-p takes the ID of a process", kExitBadUsage);
    // Each module's file stays open.
    if (rlimit files; getrlimit(RLIMIT_NOFILE, &files) == 0) {
      files.rlim_cur = files.rlim_max;
      setrlimit(RLIMIT_NOFILE, &files);
    }

    const StackOptions options = {
        *symbols,
        omits_lines_ ? symbolize::Detail::kSymbols
                     : symbolize::Detail::kDebugInfo,
        explains_, [&](const crash::Report& report) { Print(report); }};
    const absl::Status status =
        core_.empty() ? ReportProcess(static_cast<pid_t>(process_), options)
                      : ReportCore(core_, program_, options);
    return status.ok() ? FinishOutput(0) : Fail(status);
  }

 private:
  static constexpr int64_t kNoProcess = std::numeric_limits<int64_t>::min();

  void Print(const crash::Report& report) const {
    TextWriter out(
        [](void*, std::string_view text) {
          std::fwrite(text.data(), 1, text.size(), stdout);
        },
        nullptr);
    if (is_json_) return WriteJson(out, report);
    const TextStyle style = {WantsColour(STDOUT_FILENO), WantsFullText()};
    WriteTextHead(out, report, style);
    WriteTextBody(out, report, style);
  }

  int64_t process_ = kNoProcess;
  std::string core_;
  std::string program_;
  bool is_json_ = false;
  bool is_full_ = false;
  bool omits_lines_ = false;
  bool explains_ = false;
  SymbolOptions symbol_options_;
};

}  // namespace

std::unique_ptr<Command> MakeStackCommand() {
  return std::make_unique<StackCommand>();
}

}  // namespace unspool::cli
