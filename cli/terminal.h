// How the command speaks to its user.
#ifndef UNSPOOL_CLI_TERMINAL_H_
#define UNSPOOL_CLI_TERMINAL_H_

#include <string_view>

#include "absl/status/status.h"

namespace unspool::cli {

// Prints "unspool: MESSAGE" as one printable line on standard error.
void Say(std::string_view message);

// The same, and returns `exit_status`.
int Fail(std::string_view message, int exit_status = 1);
int Fail(const absl::Status& status, int exit_status = 1);

// Flushes standard output. Returns `exit_status`, or fails if any was lost.
int FinishOutput(int exit_status);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_TERMINAL_H_
