// unspool record, and the subcommand that unspool_profile_start runs.
#ifndef UNSPOOL_CLI_RECORD_COMMANDS_H_
#define UNSPOOL_CLI_RECORD_COMMANDS_H_

#include <memory>

#include "cli/command.h"

namespace unspool::cli {

std::unique_ptr<Command> MakeRecordCommand();
std::unique_ptr<Command> MakeProfileHelperCommand();

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_COMMANDS_H_
