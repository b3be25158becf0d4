#include "cli/record/commands.h"

#include <cstdio>

#include "cli/launch.h"
#include "cli/program_file.h"
#include "cli/record/collector.h"
#include "cli/symbolize/symbol_options.h"
#include "cli/terminal.h"

namespace unspool::cli {
namespace {

int FailWith(const absl::Status& status, int exit_status = kExitOwnFailure) {
  return Fail(status, exit_status);
}

class RecordCommand : public Command {
 public:
  Usage Describe() override {
    Usage usage = {"record",
                   "Run a program, and sample its stacks into a profile.",
                   {},
                   "Events:\n" + ListOfEvents() +
                       "\nExamples:\n"
                       "  unspool record -o flames.html -- ./engine\n"
                       "  unspool record -e page-faults -- ./engine && unspool "
                       "report --hot unspool.pb.gz\n\n"
                       "Each child process gets FILE with its ID before the "
                       "extension. The exit status\n"
                       "is as for 'unspool run'.",
                   &program_};
    options_.AddTo(usage);
    symbol_options_.AddTo(usage);
    return usage;
  }

  int Run() override {
    const auto symbol_options = symbol_options_.Check();
    if (!symbol_options.ok()) return FailWith(symbol_options.status());
    const auto path = FindProgram(program_[0]);
    if (!path.ok())
      return FailWith(path.status(), ExitStatusOfFailedStart(path.status()));
    if (const auto obstacle = PreloadObstacle(*path)) {
      return Fail(*obstacle +
                      ", so nothing can be preloaded into it. It can profile "
                      "itself with unspool_profile_start.",
                  kExitOwnFailure);
    }
    auto plan = options_.MakePlan();
    if (!plan.ok()) return FailWith(plan.status());
    if (!plan->warning.empty()) Say("warning: " + plan->warning);
    auto listener = Listener::Open();
    if (!listener.ok()) return FailWith(listener.status());

    Collector collector(*std::move(plan), *std::move(listener),
                        *symbol_options);
    auto program = Program::Start(
        {*path,
         program_,
         {profile::kConfigVariable + ("=" + collector.ConfigText())}});
    if (!program.ok())
      return FailWith(program.status(),
                      ExitStatusOfFailedStart(program.status()));
    collector.SetMainProcess(program->pid(), Origin::kPreloaded);
    program->BeforeReaping([&] { collector.NoteEndOfMainProcess(); });
    std::optional<int> status;
    while (!(status = program->WaitFor(Collector::kPollInterval)))
      collector.Poll();
    const Collector::Result result = collector.Finish();
    std::fputs(result.summary.c_str(), stderr);
    if (!result.status.ok())
      status =
          FailWith(result.status, *status == 0 ? kExitOwnFailure : *status);
    program->FollowInterrupt();
    return *status;
  }

 private:
  std::vector<std::string> program_;
  RecordOptions options_;
  SymbolOptions symbol_options_;
};

}  // namespace

std::unique_ptr<Command> MakeRecordCommand() {
  return std::make_unique<RecordCommand>();
}

}  // namespace unspool::cli
