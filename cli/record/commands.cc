#include "cli/record/commands.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "cli/launch.h"
#include "cli/program_file.h"
#include "cli/record/collector.h"
#include "cli/symbolize/symbol_options.h"
#include "cli/terminal.h"

namespace unspool::cli {
namespace {

int FailWith(const absl::Status& status, int exit_status = kExitOwnFailure) {
  return Fail(std::string(status.message()), exit_status);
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
    collector.SetMainProcess(program->pid());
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

// It answers on standard output, and then goes on as a daemon.
class ProfileHelperCommand : public Command {
 public:
  Usage Describe() override {
    Usage usage = {profile::kHelperSubcommand, "", {}, ""};
    options_.AddTo(usage);
    return usage;
  }

  int Run() override {
    const pid_t owner = getppid();
    // It must not hold the program's sockets and locks.
    if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) != 0) {
      for (int descriptor = STDERR_FILENO + 1; descriptor < 1024; ++descriptor)
        close(descriptor);
    }
    const int null = open("/dev/null", O_RDWR);
    for (const int descriptor : {STDIN_FILENO, STDERR_FILENO})
      if (null >= 0) dup2(null, descriptor);

    auto plan = options_.MakePlan();
    auto listener = plan.ok() ? Listener::Open() : plan.status();
    if (!listener.ok()) {
      const absl::Status& status = listener.status();
      return Reply(absl::IsInvalidArgument(status) ? EINVAL
                   : absl::IsUnimplemented(status) ? ENOTSUP
                                                   : EIO,
                   std::string(status.message()));
    }
    const pid_t daemon = fork();
    if (daemon < 0) return Reply(errno, "cannot start a process");
    if (daemon > 0) _exit(0);
    // What ends the program's group or terminal must leave us to write the
    // file.
    setsid();
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ})
      std::signal(signal, SIG_IGN);
    std::signal(SIGCHLD, SIG_DFL);
    Collector collector(*std::move(plan), *std::move(listener), {});
    collector.SetMainProcess(owner);
    Reply(0, collector.ConfigText());
    dup2(STDERR_FILENO, STDOUT_FILENO);

    std::unique_ptr<File> asker;
    while ((asker = collector.Poll()) == nullptr && IsRunning(owner))
      std::this_thread::sleep_for(Collector::kPollInterval);
    const Collector::Result result = collector.Finish();
    if (asker == nullptr) return 0;
    dup2(asker->descriptor(), STDOUT_FILENO);
    Reply(result.status.ok() ? 0 : EIO,
          result.status.ok() ? result.summary
                             : std::string(result.status.message()));
    // The symbolizer's process has a copy of the socket.
    return shutdown(STDOUT_FILENO, SHUT_WR) != 0;
  }

 private:
  static int Reply(int error, const std::string& text) {
    std::printf("%d %s", error, text.c_str());
    std::fflush(stdout);
    return error != 0;
  }

  RecordOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeRecordCommand() {
  return std::make_unique<RecordCommand>();
}

std::unique_ptr<Command> MakeProfileHelperCommand() {
  return std::make_unique<ProfileHelperCommand>();
}

}  // namespace unspool::cli
