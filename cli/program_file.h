// Finds a program, and tells whether a library can be preloaded into it.
#ifndef UNSPOOL_CLI_PROGRAM_FILE_H_
#define UNSPOOL_CLI_PROGRAM_FILE_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace unspool::cli {

// The file that a shell would run for `name`. Fails with NotFound or
// PermissionDenied.
absl::StatusOr<std::string> FindProgram(const std::string& name);

// The ELF file that runs: the interpreter, for a script.
std::string ExecutableOf(const std::string& path);

// Why the loader would preload nothing into the program, or into the
// interpreter of a script: "'PATH' is statically linked".
std::optional<std::string> PreloadObstacle(const std::string& path);

struct SamplingObstacle {
  // As above, and also for a program that would take the library but not be
  // served by it.
  std::string reason;
  bool stops_outside_sampler_too = false;
};

std::optional<SamplingObstacle> FindSamplingObstacle(const std::string& path);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_PROGRAM_FILE_H_
