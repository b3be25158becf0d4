// The two things that unspool stack reads. Each calls print(report) once, or
// returns why it cannot.
#ifndef UNSPOOL_CLI_STACK_TARGETS_H_
#define UNSPOOL_CLI_STACK_TARGETS_H_

#include <sys/types.h>

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "cli/stack/stack_report.h"

namespace unspool::cli {

struct StackOptions {
  symbolize::Options symbols;
  symbolize::Detail detail = symbolize::Detail::kDebugInfo;
  bool explains = false;
  std::function<void(const crash::Report&)> print = {};
};

absl::Status ReportProcess(pid_t process, StackOptions options);

// `program` may be empty.
absl::Status ReportCore(const std::string& path, const std::string& program,
                        const StackOptions& options);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_STACK_TARGETS_H_
