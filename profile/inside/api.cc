// The calls of <unspool/profile.h>.
#include <unspool/crash.h>
#include <unspool/profile.h>

#include <atomic>
#include <cerrno>
#include <climits>

#include "base/environment.h"
#include "profile/inside/collector_start.h"
#include "profile/inside/link.h"
#include "profile/inside/seccomp.h"
#include "profile/inside/session.h"
#include "profile/inside/thread_scanner.h"
#include "profile/inside/trigger.h"

namespace unspool::profile {
namespace {

// The process that has called start and not yet stop. A forked child is not it.
std::atomic<uint32_t> starter = 0;
Config started_config;

// The library that unspool record preloads has a sampler of its own. Unlike
// glibc's handler, that one's blocks other signals.
bool IsUnderRecord() {
  return !Variable(kConfigVariable).empty() &&
         ActionOf(kSampleSignal).mask != 0;
}

int Start(const unspool_profile_options& options, std::span<char> message) {
  if (IsSessionStarted() || IsUnderRecord())
    return Refuse(EBUSY, message, "the process is being profiled already");
  char reply[PATH_MAX + 256];
  if (const int error = StartCollector(options, reply))
    return Refuse(error, message, reply);
  const std::optional<Config> config = Config::Parse(reply);
  if (!config)
    return Refuse(
        EPROTO, message,
        "the unspool command is of another release than this library");
  started_config = *config;
  unspool_prepare();
  // The command has inherited the filters, and tried its event under them.
  AssumeAllowance(config->source == kPerfEvent ? Allowance::kPerfEvents
                                               : Allowance::kRing);
  // First, since glibc replaces our handler when it starts its first thread.
  int error = StartThreadScanner(*config);
  if (error == 0 && (error = StartSession(*config)) != 0) StopThreadScanner();
  if (error != 0) {
    AskToFinish(*config, reply);
    return Refuse(error, message,
                  "cannot start sampling: ", std::strerror(error));
  }
  unspool_profile_add_thread();
  return 0;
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
  unspool::profile::StopThreadScanner();
  const int error = AskToFinish(unspool::profile::started_config, text);
  starter = 0;
  return error;
}

void unspool_profile_add_thread() {
  if (!unspool::profile::IsSessionStarted()) return;
  // A sample then takes no room on the thread's stack, which may be a small
  // fiber's.
  unspool_crash_prepare_thread();
  unspool::profile::AddCallingThread();
}
