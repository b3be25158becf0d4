// unspool stack
#ifndef UNSPOOL_CLI_STACK_COMMAND_H_
#define UNSPOOL_CLI_STACK_COMMAND_H_

#include <memory>

#include "cli/command.h"

namespace unspool::cli {

std::unique_ptr<Command> MakeStackCommand();

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_STACK_COMMAND_H_
