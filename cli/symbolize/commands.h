// unspool symbolize, and the subcommand that the crash handler runs.
#ifndef UNSPOOL_CLI_SYMBOLIZE_COMMANDS_H_
#define UNSPOOL_CLI_SYMBOLIZE_COMMANDS_H_

#include <memory>

#include "cli/command.h"

namespace unspool::cli {

std::unique_ptr<Command> MakeSymbolizeCommand();
std::unique_ptr<Command> MakeCrashHelperCommand();

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_COMMANDS_H_
