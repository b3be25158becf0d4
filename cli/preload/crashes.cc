// To the program, our handler looks like the default action and stands in for
// it. So a runtime that takes a signal only if nobody else has still takes it,
// and one that gives up by restoring the default gets a report.
#include "cli/preload/crashes.h"

#include <unspool/crash.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/environment.h"
#include "base/next_definition.h"
#include "cli/preload/variables.h"
#include "crash/signals.h"

namespace unspool::preload {
namespace {

struct sigaction own_action;
// Publishes own_action.
std::atomic<bool> is_started = false;

int NextSigaction(int number, const struct sigaction* action,
                  struct sigaction* old) {
  return NextDefinition<sigaction>("sigaction")(number, action, old);
}

bool IsOurs(int number) {
  return is_started && number > 0 && number <= SIGSYS &&
         (MaskOf(number) & crash::kCrashMask) != 0;
}

int ChangeAction(int number, const struct sigaction* action,
                 struct sigaction* old) {
  if (!IsOurs(number)) return NextSigaction(number, action, old);
  const int result = NextSigaction(
      number,
      action != nullptr && action->sa_handler == SIG_DFL ? &own_action : action,
      old);
  if (result == 0 && old != nullptr && old->sa_handler == own_action.sa_handler)
    *old = {};
  return result;
}

sighandler_t ChangeHandler(int number, sighandler_t handler,
                           sighandler_t (*next)(int, sighandler_t)) {
  if (!IsOurs(number)) return next(number, handler);
  struct sigaction old = {};
  if (handler == SIG_DFL)
    return NextSigaction(number, &own_action, &old) != 0 ? SIG_ERR
           : old.sa_handler == own_action.sa_handler     ? SIG_DFL
                                                         : old.sa_handler;
  const sighandler_t previous = next(number, handler);
  return previous == own_action.sa_handler ? SIG_DFL : previous;
}

// Beneath the handlers that libraries have installed already, not on top.
int InstallAsDefault(const unspool_crash_options& options) {
  Action present[SIGSYS + 1];
  for (const int number : crash::kCrashSignals) {
    present[number] = ActionOf(number);
    SetAction(number, {});
  }
  const int error = unspool_crash_install(&options);
  NextSigaction(SIGSYS, nullptr, &own_action);
  for (const int number : crash::kCrashSignals) {
    if (!present[number].is_default()) SetAction(number, present[number]);
  }
  return error;
}

}  // namespace

void StartCrashReports() {
  NextDefinition<sigaction>("sigaction");
  NextDefinition<signal>("signal");
  NextDefinition<__sysv_signal>("__sysv_signal");
  unspool_crash_options options = {};
  options.size = sizeof options;
  if (std::sscanf(TrustedVariable(kCrashVariable).data(), "%u %u %d",
                  &options.flags, &options.helper_timeout_ms,
                  &options.dump_signal) != 3)
    return;
  if (const std::string_view directory =
          TrustedVariable(kCrashDirectoryVariable);
      !directory.empty())
    options.directory = directory.data();
  int error = InstallAsDefault(options);
  // A child may run as a user who cannot write there.
  if (error != 0 && options.directory != nullptr) {
    options.directory = nullptr;
    error = InstallAsDefault(options);
  }
  if (error != 0)
    std::fprintf(stderr, "unspool: there will be no crash report: %s\n",
                 std::strerror(error));
  is_started = error == 0;
}

void PrepareThreadForCrashes() {
  if (is_started) unspool_crash_prepare_thread();
}

}  // namespace unspool::preload

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int sigaction(int number, const struct sigaction* action,
              struct sigaction* old) noexcept {
  return unspool::preload::ChangeAction(number, action, old);
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  return unspool::preload::ChangeHandler(
      number, handler, unspool::NextDefinition<signal>("signal"));
}

// What signal is in strict ISO C.
sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return unspool::preload::ChangeHandler(
      number, handler, unspool::NextDefinition<__sysv_signal>("__sysv_signal"));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // extern "C"
#pragma GCC visibility pop
