// The options of every subcommand that reads debug files.
#ifndef UNSPOOL_CLI_SYMBOLIZE_SYMBOL_OPTIONS_H_
#define UNSPOOL_CLI_SYMBOLIZE_SYMBOL_OPTIONS_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "cli/symbolize/debuginfod.h"
#include "symbolize/symbolizer.h"

namespace unspool::cli {

inline absl::Status CheckDebugDirectory(const std::string& directory) {
  std::error_code error;
  return std::filesystem::is_directory(directory, error)
             ? absl::OkStatus()
             : absl::InvalidArgumentError("--debug-dir: '" + directory +
                                          "' is not a folder");
}

class SymbolOptions {
 public:
  void AddTo(Usage& usage) {
    usage.options.push_back(
        {"-d,--debug-dir", "DIR", &directories_,
         "Look for debug files here too. May be repeated."});
    usage.options.push_back(
        {"--debuginfod", "", &downloads_,
         "Download missing debug files from DEBUGINFOD_URLS."});
    usage.options.push_back({"--memory-limit", "MIB", &memory_limit_mib_,
                             "Keep at most this much debug info (1024)."});
  }

  absl::StatusOr<symbolize::Options> Check() const {
    for (const std::string& directory : directories_) {
      if (absl::Status status = CheckDebugDirectory(directory); !status.ok())
        return status;
    }
    if (memory_limit_mib_ < 1 || memory_limit_mib_ > 1 << 30) {
      return absl::InvalidArgumentError(
          "--memory-limit takes a positive number of MiB");
    }
    symbolize::Options options = {directories_,
                                  static_cast<size_t>(memory_limit_mib_) << 20};
    if (!downloads_) return options;
    absl::StatusOr<symbolize::Downloader> download = MakeDebuginfodDownloader();
    if (!download.ok()) return download.status();
    options.download = *std::move(download);
    return options;
  }

 private:
  std::vector<std::string> directories_;
  bool downloads_ = false;
  int64_t memory_limit_mib_ = symbolize::Options().memory_limit >> 20;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_SYMBOL_OPTIONS_H_
