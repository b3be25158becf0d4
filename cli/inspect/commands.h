// unspool inspect and unspool check: why a trace through a file is cut short.
#ifndef UNSPOOL_CLI_INSPECT_COMMANDS_H_
#define UNSPOOL_CLI_INSPECT_COMMANDS_H_

#include <memory>

#include "cli/command.h"

namespace unspool::cli {

std::unique_ptr<Command> MakeInspectCommand();
std::unique_ptr<Command> MakeCheckCommand();

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INSPECT_COMMANDS_H_
