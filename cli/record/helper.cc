// The subcommand that collects for unspool_profile_start.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/syscall.h"
#include "cli/record/collector.h"
#include "cli/record/commands.h"

namespace unspool::cli {
namespace {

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
    collector.SetMainProcess(owner, Origin::kProfileStart);
    Reply(0, collector.ConfigText());
    dup2(STDERR_FILENO, STDOUT_FILENO);

    std::unique_ptr<File> asker;
    while ((asker = collector.Poll()) == nullptr && IsRunning(owner))
      collector.Wait();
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

std::unique_ptr<Command> MakeProfileHelperCommand() {
  return std::make_unique<ProfileHelperCommand>();
}

}  // namespace unspool::cli
