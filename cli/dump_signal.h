// The value of --dump-signal.
#ifndef UNSPOOL_CLI_DUMP_SIGNAL_H_
#define UNSPOOL_CLI_DUMP_SIGNAL_H_

#include <csignal>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace unspool::cli {

// 0 for an empty text.
inline absl::StatusOr<int> ParseDumpSignal(const std::string& given) {
  static constexpr std::pair<const char*, int> kSignals[] = {{"", 0},
                                                             {"HUP", SIGHUP},
                                                             {"QUIT", SIGQUIT},
                                                             {"USR1", SIGUSR1},
                                                             {"USR2", SIGUSR2}};
  const std::string upper = absl::AsciiStrToUpper(given);
  int number = 0;
  const bool is_number = absl::SimpleAtoi(given, &number);
  if (is_number && number >= SIGRTMIN && number <= SIGRTMAX) return number;
  for (const auto& [name, signal] : kSignals) {
    if (is_number ? number == signal : absl::StripPrefix(upper, "SIG") == name)
      return signal;
  }
  return absl::InvalidArgumentError(
      "--dump-signal takes HUP, QUIT, USR1, USR2 or the number of a real-time "
      "signal, not '" +
      given + "'");
}

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_DUMP_SIGNAL_H_
