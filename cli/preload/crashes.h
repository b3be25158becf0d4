// Crash reports for unspool run.
#ifndef UNSPOOL_CLI_PRELOAD_CRASHES_H_
#define UNSPOOL_CLI_PRELOAD_CRASHES_H_

namespace unspool::preload {

// These do nothing unless the command has asked for reports.
void StartCrashReports();
void PrepareThreadForCrashes();

}  // namespace unspool::preload

#endif  // UNSPOOL_CLI_PRELOAD_CRASHES_H_
