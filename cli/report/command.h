// unspool report: lists or converts a profile.
#ifndef UNSPOOL_CLI_REPORT_COMMAND_H_
#define UNSPOOL_CLI_REPORT_COMMAND_H_

#include <memory>

#include "cli/command.h"

namespace unspool::cli {

std::unique_ptr<Command> MakeReportCommand();

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_REPORT_COMMAND_H_
