#include "cli/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/environment.h"
#include "cli/command.h"
#include "interpose/preload/variables.h"

namespace unspool::cli {
namespace {

constexpr char kPreloadName[] = "libunspool_preload.so";

// "NAME=", the present value and `item`, as a list with colons.
std::string Appended(const char* name, const std::string& item) {
  const char* old = std::getenv(name);
  const bool has_old = old != nullptr && *old != '\0';
  return name + ("=" + (has_old ? std::string(old) + ":" : "")) + item;
}

std::string LibraryFolder() {
  return std::filesystem::path(OwnPath()).parent_path().parent_path() / "lib";
}

absl::StatusOr<std::vector<std::string>> PreloadVariables(
    const Launch& launch) {
  const std::string folder = LibraryFolder() + "/unspool/";
  const char* const last_library =
      launch.watch_from_outside ? nullptr : kPreloadName;
  // LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
  const bool has_space = folder.find(' ') != std::string::npos;
  std::vector<std::string> list;
  if (const std::string_view users = Variable("LD_PRELOAD"); !users.empty())
    list.emplace_back(users);
  for (const char* const name : {launch.first_library, last_library}) {
    if (name == nullptr) continue;
    if (access((folder + name).c_str(), R_OK) != 0)
      return absl::InternalError("the installation lacks '" + folder + name +
                                 "'");
    list.insert(name == last_library ? list.end() : list.begin(),
                has_space ? name : folder + name);
  }
  if (folder.find_first_of(":;") != std::string::npos) {
    return absl::InternalError("the loader cannot preload from '" + folder +
                               "': install unspool in a path without : or ;");
  }
  // AddressSanitizer would refuse to start behind a preloaded library.
  std::vector variables = {
      "LD_PRELOAD=" + absl::StrJoin(list, ":"),
      Appended("ASAN_OPTIONS", "verify_asan_link_order=0")};
  if (has_space)
    variables.push_back(
        Appended("LD_LIBRARY_PATH", LibraryFolder() + "/unspool"));
  return variables;
}

// Our collector passes events on to the user's.
std::vector<std::string> IntelJitVariables() {
  constexpr char kVariable[] = "INTEL_JIT_PROFILER64";
  const std::string name = "/libunspool_intel_jit.so.0";
  const std::string library = LibraryFolder() + name;
  const std::string users(Variable(kVariable));
  if (access(library.c_str(), R_OK) != 0) return {};
  std::vector<std::string> variables = {kVariable + ("=" + library)};
  if (!users.empty() &&
      users.find("libunspool_intel_jit.so") == std::string::npos)
    variables.push_back(preload::kNextIntelCollectorVariable + ("=" + users));
  return variables;
}

// For a child that has been seized. Returns false if it ends first.
bool AwaitExec(pid_t child) {
  for (siginfo_t info = {};
       waitid(P_PID, child, &info, WEXITED | WSTOPPED | WNOWAIT) == 0 &&
       info.si_code == CLD_TRAPPED;) {
    const int event = info.si_status >> 8;
    if (event == PTRACE_EVENT_EXEC) return true;
    ptrace(PTRACE_CONT, child, nullptr, event == 0 ? info.si_status : 0);
  }
  return false;
}

std::string NoticeVariable() {
  struct stat file = {};
  fstat(STDERR_FILENO, &file);
  return absl::StrCat(preload::kNoticeVariable, "=", file.st_dev, " ",
                      file.st_ino);
}

std::vector<std::string> EnvironmentWith(std::vector<std::string> variables) {
  const size_t count = variables.size();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    bool is_replaced = false;
    for (size_t i = 0; i < count; ++i) {
      is_replaced |= variables[i].starts_with(name);
    }
    if (!is_replaced) variables.emplace_back(*entry);
  }
  return variables;
}

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) {
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

std::string WitnessPath() {
  return LibraryFolder() + "/unspool/signal-witness";
}

sigset_t AllSignals() {
  sigset_t signals;
  sigfillset(&signals);
  return signals;
}

// Takes `signal`'s default action now, though it is blocked.
void TakeDefaultAction(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

// So that whoever is at the other end sees when the program closes them.
void LetGoOfStreams(std::initializer_list<int> descriptors) {
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int descriptor : descriptors) {
    // One that we opened in the place of a closed stream is not the program's.
    if (null >= 0 && fcntl(descriptor, F_GETFD) == 0) dup2(null, descriptor);
  }
  if (null > STDERR_FILENO) close(null);
}

// All that we open ourselves have FD_CLOEXEC, and no inherited one can.
void CloseInheritedDescriptors() {
  const auto close_if_inherited = [](int descriptor) {
    if (descriptor > STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0)
      close(descriptor);
  };
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end;
       entry != end; entry.increment(error)) {
    close_if_inherited(std::stoi(entry->path().filename()));
  }
  if (!error) return;
  // There is no /proc. The limit may be a billion.
  const int count = std::min(getdtablesize(), 1 << 16);
  for (int descriptor = 0; descriptor < count; ++descriptor)
    close_if_inherited(descriptor);
}

}  // namespace

int ExitStatusOfFailedStart(const absl::Status& status) {
  if (absl::IsNotFound(status)) return kExitNotFound;
  return absl::IsInternal(status) ? kExitOwnFailure : kExitCannotRun;
}

std::string OwnPath() {
  std::error_code error;
  std::string path = std::filesystem::read_symlink("/proc/self/exe", error);
  if (!error) return path;
  return std::filesystem::canonical(
      reinterpret_cast<const char*>(getauxval(AT_EXECFN)), error);
}

absl::StatusOr<Program> Program::Start(const Launch& launch) {
  auto variables = launch.watch_from_outside && launch.first_library == nullptr
                       ? std::vector<std::string>()
                       : PreloadVariables(launch);
  if (!variables.ok()) return variables.status();
  std::ranges::move(IntelJitVariables(), std::back_inserter(*variables));
  if (!launch.watch_from_outside) variables->push_back(NoticeVariable());
  variables->insert(variables->end(), launch.variables.begin(),
                    launch.variables.end());
  const std::vector<std::string> environment = EnvironmentWith(*variables);
  const std::vector<char*> envp = Pointers(environment);
  const std::vector<char*> argv = Pointers(launch.arguments);

  const sigset_t all = AllSignals();
  sigset_t old_mask;
  sigprocmask(SIG_BLOCK, &all, &old_mask);
  // An ignored SIGCHLD would discard the status.
  const auto old_child_action = std::signal(SIGCHLD, SIG_DFL);

  const pid_t parent = getpid();
  // We tell the child when to go on, and it tells us why exec failed.
  int channel[2];
  const pid_t pid =
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 ? fork()
                                                                       : -1;
  if (pid < 0) {
    return absl::InternalError(std::string("cannot start a process: ") +
                               std::strerror(errno));
  }
  if (pid == 0) {
    // SIGKILL cannot be passed on in any other way.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(kExitOwnFailure);
    if (char go; read(channel[1], &go, 1) < 0) _exit(kExitOwnFailure);
    std::signal(SIGCHLD, old_child_action);
    sigprocmask(SIG_SETMASK, &old_mask, nullptr);
    execvpe(launch.path.c_str(), argv.data(), envp.data());
    const int error = errno;
    _exit(write(channel[1], &error, sizeof error) < 0 ? kExitOwnFailure : 0);
  }

  close(channel[1]);
  CloseInheritedDescriptors();
  // The witnesses come after the child, so that it gets whatever they get, and
  // before the program, so that they miss nothing that it handles.
  auto watch = std::make_unique<Watch>(WitnessPath());
  if (absl::Status status = launch.watch_from_outside
                                ? launch.watch_from_outside(pid)
                                : absl::OkStatus();
      !status.ok()) {
    kill(pid, SIGKILL);
    waitpid(pid, nullptr, 0);
    close(channel[0]);
    return status;
  }
  const bool is_seized = launch.is_held && ptrace(PTRACE_SEIZE, pid, nullptr,
                                                  PTRACE_O_TRACEEXEC) == 0;
  shutdown(channel[0], SHUT_WR);
  const bool is_held = is_seized && AwaitExec(pid);
  int error = 0;
  const bool failed = read(channel[0], &error, sizeof error) > 0;
  close(channel[0]);
  if (failed) {
    waitpid(pid, nullptr, 0);
    // The file itself was there a moment ago.
    return absl::ErrnoToStatus(
        error,
        (error == ENOENT ? "cannot run the interpreter of '" : "cannot run '") +
            launch.path + "'");
  }
  LetGoOfStreams({STDIN_FILENO, STDOUT_FILENO});
  Program program(pid, std::move(watch));
  program.is_held_ = is_held;
  return program;
}

void Program::Release() {
  if (std::exchange(is_held_, false)) ptrace(PTRACE_DETACH, pid_, nullptr, 0);
}

Program::Watch::Watch(const std::string& witness_path)
    : in_group(witness_path, SignalWitness::Group::kOurs),
      outside_group(witness_path, SignalWitness::Group::kItsOwn) {
  const sigset_t all = AllSignals();
  signals.Adopt(signalfd(-1, &all, SFD_CLOEXEC));
}

std::optional<int> Program::WaitFor(std::chrono::milliseconds timeout) {
  if (const auto info = wait_status_ ? std::nullopt : TakeSignal(timeout)) {
    was_interrupted_ |= info->si_signo == SIGINT && info->si_code == SI_KERNEL;
    was_asked_to_stop_ |= info->si_signo == SIGTSTP;
    PassOn(*info);
  }
  if (!wait_status_) Reap();
  if (!wait_status_) return std::nullopt;
  return WIFSIGNALED(*wait_status_) ? 128 + WTERMSIG(*wait_status_)
                                    : WEXITSTATUS(*wait_status_);
}

int Program::Wait() {
  for (;;) {
    if (const auto status = WaitFor(std::chrono::hours(1))) return *status;
  }
}

std::optional<siginfo_t> Program::TakeSignal(
    std::chrono::milliseconds timeout) {
  auto& [signals, in_group, outside_group] = *watch_;
  if (in_group.has_sightings() || outside_group.has_sightings() ||
      signals.descriptor() < 0)
    timeout = std::min(timeout, SignalWitness::kSpread);
  pollfd sources[] = {{signals.descriptor(), POLLIN, 0},
                      {in_group.descriptor(), POLLIN, 0},
                      {outside_group.descriptor(), POLLIN, 0}};
  poll(sources, std::size(sources), static_cast<int>(timeout.count()));
  in_group.Update();
  outside_group.Update();

  const sigset_t all = AllSignals();
  const timespec no_wait = {};
  siginfo_t info;
  if (sigtimedwait(&all, &info, &no_wait) < 0) return std::nullopt;
  return info;
}

bool Program::ReachedProgramToo(const siginfo_t& info) {
  const bool is_in_group = getpgid(pid_) == getpgrp();
  // The terminal signals its whole foreground group. Only a hang-up goes to the
  // session's leader alone.
  if (info.si_code == SI_KERNEL) {
    return is_in_group && info.si_signo != SIGALRM &&
           !(info.si_signo == SIGHUP && getsid(0) == getpid());
  }
  return (is_in_group ? watch_->in_group : watch_->outside_group).AlsoGot(info);
}

void Program::PassOn(const siginfo_t& info) {
  // What we or the program send, to ourselves or the group, is not for it.
  const bool is_from_outside =
      info.si_code > 0 ? info.si_code == SI_KERNEL
                       : info.si_pid != pid_ && info.si_pid != getpid();
  const int signal = info.si_signo;
  if (!is_from_outside && signal != kept_signal_) return;
  // The program's own SIGCONT may have overtaken a stop that we passed on.
  const bool must_continue =
      signal == SIGCONT && std::exchange(has_passed_on_a_stop_, false);
  if (ReachedProgramToo(info) && !must_continue) return;
  if (signal == kept_signal_) return handle_kept_();
  has_passed_on_a_stop_ |=
      signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
  if (info.si_code == SI_QUEUE) {
    sigqueue(pid_, signal, info.si_value);
  } else {
    kill(pid_, signal);
  }
}

void Program::Reap() {
  siginfo_t info = {};
  waitid(P_PID, pid_, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
  if (info.si_pid == 0) return;
  if (look_ && info.si_code != CLD_STOPPED) look_();
  int status;
  if (waitpid(pid_, &status, WNOHANG | WUNTRACED) != pid_) return;
  if (WIFSTOPPED(status)) {
    StopLikeProgram(WSTOPSIG(status));
  } else {
    wait_status_ = status;
    watch_.reset();
  }
}

// A shell waits for us to stop. Whoever sent SIGSTOP to the program alone would
// not think of continuing us.
void Program::StopLikeProgram(int signal) {
  if (signal == SIGSTOP && !was_asked_to_stop_) return;
  was_asked_to_stop_ = false;
  TakeDefaultAction(signal);
}

void Program::FollowInterrupt() const {
  if (was_interrupted_ && wait_status_ && WIFSIGNALED(*wait_status_) &&
      WTERMSIG(*wait_status_) == SIGINT) {
    TakeDefaultAction(SIGINT);
  }
}

void LetGoOfErrorsAndDirectory() {
  LetGoOfStreams({STDERR_FILENO});
  // A directory that is in use keeps its file system from being unmounted.
  std::error_code ignored;
  std::filesystem::current_path("/", ignored);
}

}  // namespace unspool::cli
