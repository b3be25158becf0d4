// unspool run: crash reports for an unmodified program.
#ifndef UNSPOOL_CLI_RUN_H_
#define UNSPOOL_CLI_RUN_H_

#include <memory>

#include "cli/command.h"

namespace unspool::cli {

std::unique_ptr<Command> MakeRunCommand();

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RUN_H_
