// What a subcommand says of itself, and how it is run. Options are plain data,
// so that one file alone has to compile CLI11.
#ifndef UNSPOOL_CLI_COMMAND_H_
#define UNSPOOL_CLI_COMMAND_H_

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/environment.h"

namespace unspool::cli {

// For a flag that may be given a value, as in --name=VALUE.
struct OptionalValue {
  std::string* value;
  // For the flag alone.
  std::string implied;
};

struct Option {
  // "-o,--output", or the name of a positional argument, such as "FILE".
  std::string names;
  // "FILE". Empty for a flag or a positional argument.
  std::string value_name;
  // Left as it is if the option is absent. A vector takes every occurrence.
  std::variant<bool*, int64_t*, double*, std::string*,
               std::vector<std::string>*, OptionalValue>
      target;
  std::string help;
  bool required = false;
};

struct Usage {
  std::string name;
  // One line. A subcommand that has none is not listed.
  std::string summary;
  std::vector<Option> options;
  // Ends the help: examples, exit statuses.
  std::string details;
  // If set, it receives PROGRAM ARGS..., word for word.
  std::vector<std::string>* program = nullptr;
  bool is_program_optional = false;
};

inline Option FullTextOption(bool* is_full) {
  return {"--full", "", is_full,
          "In text, shorten no name and fold no frames or threads."};
}

// For this process and the programs that it starts.
inline void AskForFullText() { setenv(kFullTextVariable, "1", 1); }

inline constexpr int kExitFailure = 1;
inline constexpr int kExitBadUsage = 2;
// For any failure of a subcommand that runs a program, as env has it.
inline constexpr int kExitOwnFailure = 125;

class Command {
 public:
  virtual ~Command() = default;
  virtual Usage Describe() = 0;
  // Called once the options' targets are filled in. Returns the exit status.
  virtual int Run() = 0;
};

// Runs the subcommand that `arguments`, which lack argv[0], select.
int Dispatch(const std::vector<std::unique_ptr<Command>>& commands,
             const std::string& version, std::vector<std::string> arguments);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_COMMAND_H_
