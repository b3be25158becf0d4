// Runs a program, mostly with libunspool_preload.so in it, and stands in for
// it: input, output, signals and the exit status pass through.
#ifndef UNSPOOL_CLI_LAUNCH_H_
#define UNSPOOL_CLI_LAUNCH_H_

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/signal_witness.h"

namespace unspool::cli {

// As env(1) and timeout(1) have them.
inline constexpr int kExitCannotRun = 126;
inline constexpr int kExitNotFound = 127;

// For a failure of FindProgram or Program::Start.
int ExitStatusOfFailedStart(const absl::Status& status);

// The path of the unspool command that is running.
std::string OwnPath();

struct Launch {
  // From FindProgram.
  std::string path;
  // With argv[0].
  std::vector<std::string> arguments;
  // "NAME=value", on top of our own environment.
  std::vector<std::string> variables;
  // If set, our core is not preloaded, and this gets the child before its exec.
  // A failure ends the child.
  std::function<absl::Status(pid_t)> watch_from_outside = {};
  // A private library of ours to preload before all others, or null.
  const char* first_library = nullptr;
  // Holds the program at its first instruction until Release, if ptrace may.
  bool is_held = false;
};

class Program {
 public:
  // Blocks every signal in the caller from now on, so call it before starting
  // threads, and on the main thread. The program gets the descriptors that lack
  // FD_CLOEXEC, and we close them, so that their other ends and their locks
  // depend on the program alone. Our standard input and output become
  // /dev/null, and standard error stays.
  static absl::StatusOr<Program> Start(const Launch& launch);

  pid_t pid() const { return pid_; }

  bool is_held() const { return is_held_; }
  void Release();

  // If we get that signal, `handle` is called and the program does not get it.
  void KeepSignal(int signal, std::function<void()> handle) {
    kept_signal_ = signal;
    handle_kept_ = std::move(handle);
  }

  // `look` is called once the program has ended, while it is still a zombie.
  void BeforeReaping(std::function<void()> look) { look_ = std::move(look); }

  // Passes signals on until the program ends, or for about `timeout`. Returns
  // its exit status, which is 128 + N if signal N ended it.
  std::optional<int> WaitFor(std::chrono::milliseconds timeout);
  int Wait();

  // If Ctrl-C ended the program, ends this process the same way, as a shell
  // script needs in order to stop. Call it last.
  void FollowInterrupt() const;

 private:
  // What waiting for signals needs while the program lives.
  struct Watch {
    explicit Watch(const std::string& witness_path);

    // Readable while a signal is pending.
    File signals;
    SignalWitness in_group;
    // It stands for a program that has left our process group.
    SignalWitness outside_group;
  };

  Program(pid_t pid, std::unique_ptr<Watch> watch)
      : pid_(pid), watch_(std::move(watch)) {}

  std::optional<siginfo_t> TakeSignal(std::chrono::milliseconds timeout);
  bool ReachedProgramToo(const siginfo_t& info);
  void PassOn(const siginfo_t& info);
  void Reap();
  void StopLikeProgram(int signal);

  pid_t pid_;
  std::unique_ptr<Watch> watch_;
  std::function<void()> look_;
  int kept_signal_ = 0;
  std::function<void()> handle_kept_;
  bool is_held_ = false;
  std::optional<int> wait_status_;
  bool was_interrupted_ = false;
  bool was_asked_to_stop_ = false;
  bool has_passed_on_a_stop_ = false;
};

// For a caller that has nothing more to say or to save after Program::Start.
// Standard error becomes /dev/null, and the working directory the root.
void LetGoOfErrorsAndDirectory();

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_LAUNCH_H_
