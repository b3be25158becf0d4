// The calls of <unspool/profile.h>.
#include <pthread.h>
#include <unistd.h>
#include <unspool/profile.h>

#include <atomic>
#include <cerrno>
#include <climits>

#include "base/clock.h"
#include "base/signals.h"
#include "profile/sampler/collector_start.h"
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
  if (const int error = StartCollector(options, reply))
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
