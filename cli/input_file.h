// Reads a file that the user names.
#ifndef UNSPOOL_CLI_INPUT_FILE_H_
#define UNSPOOL_CLI_INPUT_FILE_H_

#include <string>

#include "absl/status/statusor.h"

namespace unspool::cli {

// "-" is standard input. Refuses more than 1 GiB.
absl::StatusOr<std::string> ReadInputFile(const std::string& path);

// For messages: 'PATH', or "standard input".
std::string NameOfInput(const std::string& path);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INPUT_FILE_H_
