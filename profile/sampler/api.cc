// The calls of <unspool/profile.h>, and the start of a program under unspool
// record.
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool/profile.h>

#include <atomic>
#include <cerrno>
#include <climits>

#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/find_command.h"
#include "base/signals.h"
#include "base/text_writer.h"
#include "profile/sampler/link.h"
#include "profile/sampler/session.h"

namespace unspool::profile {
namespace {

// The process that has called start and not yet stop. A forked child is not it.
std::atomic<uint32_t> starter = 0;
std::atomic<bool> is_scanning = false;
pthread_t scanner;
Config started_config;

void* ScanForThreads(void* /*argument*/) {
  pthread_setname_np(pthread_self(), "unspool");
  while (is_scanning) {
    const int64_t start = FastNanoseconds();
    AddOtherThreads();
    // With thousands of threads, a scan takes long enough to matter.
    const timespec pause = AsTimespec(std::clamp<int64_t>(
        200 * (FastNanoseconds() - start), 10000000, 200000000));
    nanosleep(&pause, nullptr);
  }
  return nullptr;
}

int Refuse(int error, std::span<char> message, std::string_view text,
           std::string_view more = "") {
  BoundedText kept(message);
  TextWriter(&kept).Put(text).Put(more);
  return error;
}

// Returns 0 or an errno value. `reply` gets the configuration or the cause.
int RunHelper(const unspool_profile_options& options, std::span<char> reply) {
  char command[PATH_MAX];
  if (options.helper_path != nullptr) {
    BoundedText(command).append(options.helper_path);
  } else {
    char core[PATH_MAX];
    unspool_location location = {};
    location.size = sizeof location;
    // A string of the core's: the address of a function may be that of a stub.
    unspool_locate(reinterpret_cast<uintptr_t>(unspool_end_name(0)), &location,
                   core, sizeof core);
    FindCommand(core, command);
    if (command[0] == '\0')
      return Refuse(ENOENT, reply,
                    "the unspool command was not found; put it on PATH or give "
                    "helper_path");
  }
  char frequency[24];
  char overhead[32];
  std::snprintf(frequency, sizeof frequency, "%u", options.frequency);
  // Not %f, whose point depends on the locale.
  std::snprintf(overhead, sizeof overhead, "%.0fe-6",
                options.max_overhead_percent * 1e6);
  const char* arguments[12] = {"unspool", kHelperSubcommand};
  size_t count = 2;
  const auto add = [&](bool is_given, const char* name, const char* value) {
    if (!is_given) return;
    arguments[count++] = name;
    arguments[count++] = value;
  };
  add(options.path != nullptr, "-o", options.path);
  add(options.event != nullptr, "-e", options.event);
  add(options.frequency != 0, "-F", frequency);
  add(options.max_overhead_percent != 0, "--max-overhead", overhead);
  char debug_directories[PATH_MAX];
  BoundedText variable(debug_directories);
  TextWriter(&variable)
      .Put(kDebugDirectoriesVariable)
      .Put('=')
      .Put(TrustedVariable(kDebugDirectoriesVariable));
  const char* variables[] = {debug_directories, nullptr};

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return Refuse(errno, reply, "cannot make a pipe");
  File reader;
  reader.Adopt(ends[0]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, command, &actions, nullptr,
                  const_cast<char**>(arguments), const_cast<char**>(variables));
  posix_spawn_file_actions_destroy(&actions);
  Syscall(SYS_close, ends[1]);
  if (error != 0) return Refuse(error, reply, "cannot run ", command);
  const int result = ReadReply(reader.descriptor(), reply);
  // It leaves the work to a child of its own, which the program never sees.
  while (Syscall(SYS_wait4, child, nullptr, 0, nullptr) == -EINTR) {
  }
  return result;
}

int StartScanner() {
  is_scanning = true;
  sigset_t all;
  sigset_t old;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  const int error = pthread_create(&scanner, nullptr, ScanForThreads, nullptr);
  pthread_sigmask(SIG_SETMASK, &old, nullptr);
  return error;
}

void StopScanner() {
  is_scanning = false;
  pthread_join(scanner, nullptr);
}

int Start(const unspool_profile_options& options, std::span<char> message) {
  if (IsSessionStarted())
    return Refuse(EBUSY, message, "the process is being profiled already");
  char reply[PATH_MAX + 256];
  if (const int error = RunHelper(options, reply))
    return Refuse(error, message, reply);
  const std::optional<Config> config = Config::Parse(reply);
  if (!config)
    return Refuse(
        EPROTO, message,
        "the unspool command is of another release than this library");
  started_config = *config;
  unspool_prepare();
  // First, since glibc replaces our handler when it starts its first thread.
  int error = StartScanner();
  if (error == 0 && (error = StartSession(*config)) != 0) StopScanner();
  if (error != 0) {
    AskToFinish(*config, reply);
    return Refuse(error, message,
                  "cannot start sampling: ", std::strerror(error));
  }
  AddCallingThread();
  return 0;
}

[[gnu::constructor]] void StartIfRecorded() {
  const int saved_errno = errno;
  if (const auto config =
          Config::Parse(TrustedVariable(kConfigVariable).data());
      config && StartSession(*config) == 0)
    AddCallingThread();
  errno = saved_errno;
}

// Marks a call that is under way.
constexpr uint32_t kChanging = 1U << 31;

}  // namespace
}  // namespace unspool::profile

using unspool::profile::kChanging;
using unspool::profile::Refuse;
using unspool::profile::starter;

int unspool_profile_start(const unspool_profile_options* options, char* message,
                          size_t capacity) {
  char unwanted[1];
  const auto text = message != nullptr && capacity != 0
                        ? std::span(message, capacity)
                        : std::span<char>(unwanted);
  text[0] = '\0';
  if (options != nullptr && options->size < sizeof *options)
    return Refuse(EINVAL, text, "the options have a wrong size");
  const uint32_t self = unspool::ProcessId();
  uint32_t seen = starter.load();
  if ((seen & ~kChanging) == self ||
      !starter.compare_exchange_strong(seen, self | kChanging)) {
    return Refuse(EBUSY, text, "the process is being profiled already");
  }
  const int error = unspool::profile::Start(
      options != nullptr ? *options : unspool_profile_options{}, text);
  starter = error == 0 ? self : 0;
  return error;
}

int unspool_profile_stop(char* message, size_t capacity) {
  char unwanted[1];
  const auto text = message != nullptr && capacity != 0
                        ? std::span(message, capacity)
                        : std::span<char>(unwanted);
  if (uint32_t self = unspool::ProcessId();
      !starter.compare_exchange_strong(self, self | kChanging)) {
    return Refuse(EINVAL, text, "this process has started no profile");
  }
  unspool::profile::StopSession();
  unspool::profile::StopScanner();
  const int error = AskToFinish(unspool::profile::started_config, text);
  starter = 0;
  return error;
}

void unspool_profile_add_thread() { unspool::profile::AddCallingThread(); }
