#include "cli/symbolize/commands.h"

#include <csignal>

#include "cli/symbolize/addresses.h"
#include "cli/symbolize/saved_report.h"
#include "cli/symbolize/symbol_options.h"
#include "cli/terminal.h"
#include "crash/format/helper_protocol.h"
#include "symbolize/names/demangler.h"

namespace unspool::cli {
namespace {

class SymbolizeCommand : public Command {
 public:
  Usage Describe() override {
    Usage usage = {
        "symbolize",
        "Complete a saved crash report, or name addresses as addr2line does.",
        {{"INPUT", "", &inputs_,
          "A report, or - for standard input. With -e, addresses, or "
          "SYMBOL+OFFSET."},
         FullTextOption(&is_full_),
         {"-e,--exe", "FILE", &program_,
          "Name hexadecimal addresses in this ELF file."},
         {"-a,--addresses", "", &style_.addresses,
          "With -e: print each address."},
         {"-f,--functions", "", &style_.functions,
          "With -e: print function names."},
         {"-i,--inlines", "", &style_.inlines, "With -e: print inlined calls."},
         {"-C,--demangle", "", OptionalValue{&style_.demangle, "auto"},
          "With -e: demangle names. --demangle=STYLE chooses which."},
         {"-j,--section", "NAME", &section_,
          "With -e: addresses count from this section."},
         {"-b,--target", "NAME", &target_,
          "As addr2line's. The file says what it is."},
         {"-r,-R,--no-recurse-limit,--recurse-limit", "", &has_recursion_flag_,
          "As addr2line's. The demangler keeps its limits."},
         {"-p,--pretty-print", "", &style_.pretty,
          "With -e: one line for each function."},
         {"-s,--basenames", "", &style_.basenames,
          "With -e: leave folders out."}},
        "Examples:\n"
        "  unspool symbolize -d debug-files/ crash.log\n"
        "  unspool symbolize -e ./engine -fiC 0x4a2f1\n\n"
        "A report is text or JSON, and may be part of a log. The result goes "
        "to\n"
        "standard output. With -e and no address, each line of standard input "
        "is one."};
    symbol_options_.AddTo(usage);
    return usage;
  }

  int Run() override {
    const auto options = symbol_options_.Check();
    if (!options.ok()) return Fail(options.status(), kExitBadUsage);
    if (is_full_) AskForFullText();
    IsolatedSymbolizer symbolizer(*options);
    if (!program_.empty())
      return PrintAddresses(program_, section_, inputs_, style_, symbolizer);
    if (style_.addresses || style_.functions || style_.inlines ||
        !style_.demangle.empty() || style_.pretty || style_.basenames ||
        !section_.empty()) {
      return Fail("-a, -f, -i, -C, -j, -p and -s need -e FILE", kExitBadUsage);
    }
    if (inputs_.size() != 1) {
      return Fail(
          "give one report, or -e FILE and addresses (see 'unspool symbolize "
          "--help')",
          kExitBadUsage);
    }
    return CompleteSavedReport(inputs_[0], symbolizer);
  }

 private:
  std::vector<std::string> inputs_;
  bool is_full_ = false;
  std::string program_;
  std::string section_;
  std::string target_;
  bool has_recursion_flag_ = false;
  AddressStyle style_;
  SymbolOptions symbol_options_;
};

class CrashHelperCommand : public Command {
 public:
  Usage Describe() override { return {crash::kHelperSubcommand, "", {}, ""}; }

  int Run() override {
    // The handler had them all blocked.
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    IsolatedSymbolizer symbolizer({});
    while (const std::optional<Request> request = ReadRequest(stdin)) {
      // Each reply counts, also if time runs out before the next.
      symbolize::Answer answer = symbolizer.Find(*request);
      answer.problem = symbolize::Status(answer.Remark(request->source.path));
      // The handler's own demangler reads fewer names.
      for (symbolize::Places& places : answer.places) {
        for (symbolize::Place& place : places)
          place.function = symbolize::Demangled(place.function);
      }
      const std::string reply = Encode(answer);
      std::fwrite(reply.data(), 1, reply.size(), stdout);
      std::fflush(stdout);
    }
    return 0;
  }
};

}  // namespace

std::unique_ptr<Command> MakeSymbolizeCommand() {
  return std::make_unique<SymbolizeCommand>();
}

std::unique_ptr<Command> MakeCrashHelperCommand() {
  return std::make_unique<CrashHelperCommand>();
}

}  // namespace unspool::cli
