// Fetches debug files from the servers in DEBUGINFOD_URLS, into elfutils'
// cache.
#ifndef UNSPOOL_CLI_SYMBOLIZE_DEBUGINFOD_H_
#define UNSPOOL_CLI_SYMBOLIZE_DEBUGINFOD_H_

#include "absl/status/statusor.h"
#include "symbolize/debug_files.h"

namespace unspool::cli {

// The result tells its progress and its failures on standard error.
absl::StatusOr<symbolize::Downloader> MakeDebuginfodDownloader();

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_DEBUGINFOD_H_
