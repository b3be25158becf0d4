// Reads a file that the user names.
#ifndef UNSPOOL_CLI_INPUT_FILE_H_
#define UNSPOOL_CLI_INPUT_FILE_H_

#include <cstdio>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace unspool::cli {

using InputStream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// "-" is standard input.
absl::StatusOr<InputStream> OpenInputFile(const std::string& path);

// `contents` and then the rest of the stream. These two refuse more than 1 GiB.
absl::StatusOr<std::string> ReadRest(std::FILE* stream, const std::string& path,
                                     std::string contents);
absl::StatusOr<std::string> ReadInputFile(const std::string& path);

// For messages: 'PATH', or "standard input".
std::string NameOfInput(const std::string& path);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INPUT_FILE_H_
