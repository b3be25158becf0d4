#include "cli/run.h"

#include <unistd.h>
#include <unspool/crash.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/environment.h"
#include "cli/dump_signal.h"
#include "cli/launch.h"
#include "cli/program_file.h"
#include "cli/terminal.h"
#include "interpose/preload/variables.h"

namespace unspool::cli {
namespace {

namespace fs = std::filesystem;

// The program may change its directory.
absl::StatusOr<std::string> AbsoluteFolder(const std::string& option,
                                           const std::string& path, int mode) {
  const std::string problem = option + ": cannot use '" + path + "'";
  if (access((path + "/.").c_str(), mode) != 0)
    return absl::ErrnoToStatus(errno, problem);
  std::error_code error;
  std::string absolute = fs::canonical(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), problem);
  return absolute;
}

class RunCommand : public Command {
 public:
  Usage Describe() override {
    return {"run",
            "Run a program, and report on standard error if it crashes.",
            {{"--json", "", &is_json_, "Report in JSON."},
             {"-o,--output-dir", "DIR", &directory_,
              "Also save each report here, as text and JSON."},
             {"-d,--debug-dir", "DIR", &debug_directories_,
              "Look for debug files here too. May be repeated."},
             {"--no-other-threads", "", &omits_threads_,
              "List only the thread that crashed."},
             FullTextOption(&is_full_),
             {"--no-lines", "", &omits_lines_,
              "Give only function names, and start no helper."},
             {"--lines-timeout", "SECONDS", &timeout_seconds_,
              "Wait so long for lines (10)."},
             {"--dump-signal", "SIGNAL", &dump_signal_,
              "Dump all threads on this signal, such as USR2."}},
            "Example:\n"
            "  unspool run -- ./engine --query 'select 1'\n\n"
            "The exit status is the program's, or 128 + N if signal N ended "
            "it. It is 125 if\n"
            "unspool failed, 126 if the program cannot be run, and 127 if it "
            "is not found.",
            &program_};
  }

  int Run() override {
    if (is_full_) AskForFullText();
    const auto variables = Variables();
    if (!variables.ok()) return Fail(variables.status(), kExitOwnFailure);
    const auto path = FindProgram(program_[0]);
    if (!path.ok())
      return Fail(path.status(), ExitStatusOfFailedStart(path.status()));
    if (const auto obstacle = PreloadObstacle(*path)) {
      Say(*obstacle +
          ", so nothing can be preloaded into it, and it runs without crash "
          "reports. It can get them by calling unspool_crash_install.");
    }
    auto program = Program::Start({*path, program_, *variables});
    if (!program.ok())
      return Fail(program.status(), ExitStatusOfFailedStart(program.status()));
    LetGoOfErrorsAndDirectory();
    const int status = program->Wait();
    program->FollowInterrupt();
    return status;
  }

 private:
  absl::StatusOr<std::vector<std::string>> Variables() const {
    const absl::StatusOr<int> dump_signal = ParseDumpSignal(dump_signal_);
    if (!dump_signal.ok()) return dump_signal.status();
    if (!(timeout_seconds_ >= 0.001 && timeout_seconds_ <= 86400)) {
      return absl::InvalidArgumentError(
          "--lines-timeout takes from 0.001 to 86400 seconds");
    }
    const auto directory =
        directory_.empty()
            ? ""
            : AbsoluteFolder("--output-dir", directory_, W_OK | X_OK);
    if (!directory.ok()) return directory.status();
    const uint32_t flags =
        (is_json_ ? UNSPOOL_CRASH_JSON : 0) |
        (omits_threads_ ? UNSPOOL_CRASH_NO_OTHER_THREADS : 0) |
        (omits_lines_ ? UNSPOOL_CRASH_NO_HELPER : 0);
    std::vector<std::string> variables = {
        absl::StrCat(preload::kCrashVariable, "=", flags, " ",
                     static_cast<uint32_t>(timeout_seconds_ * 1000), " ",
                     *dump_signal),
        absl::StrCat(preload::kCrashDirectoryVariable, "=", *directory)};
    if (debug_directories_.empty()) return variables;

    std::string list;
    for (const std::string& given : debug_directories_) {
      const auto folder = AbsoluteFolder("--debug-dir", given, R_OK);
      if (!folder.ok()) return folder.status();
      if (folder->find(':') != std::string::npos)
        return absl::InvalidArgumentError("--debug-dir: '" + *folder +
                                          "' has a colon in it");
      list += *folder + ":";
    }
    variables.push_back(
        absl::StrCat(kDebugDirectoriesVariable, "=", list,
                     Variable(kDebugDirectoriesVariable).data()));
    return variables;
  }

  std::vector<std::string> program_;
  bool is_json_ = false;
  bool omits_threads_ = false;
  bool is_full_ = false;
  bool omits_lines_ = false;
  double timeout_seconds_ = 10;
  std::string directory_;
  std::string dump_signal_;
  std::vector<std::string> debug_directories_;
};

}  // namespace

std::unique_ptr<Command> MakeRunCommand() {
  return std::make_unique<RunCommand>();
}

}  // namespace unspool::cli
