// A symbolizer in a child process, so that a debug file which crashes or hangs
// libdwarf costs only its own lines.
#ifndef UNSPOOL_CLI_SYMBOLIZE_ISOLATED_SYMBOLIZER_H_
#define UNSPOOL_CLI_SYMBOLIZE_ISOLATED_SYMBOLIZER_H_

#include <sys/types.h>

#include <cstdio>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/symbolize/wire.h"

namespace unspool::cli {

// It forks, so another thread may share nothing with the symbolizer but malloc.
class IsolatedSymbolizer {
 public:
  explicit IsolatedSymbolizer(symbolize::Options options)
      : options_(std::move(options)) {}
  ~IsolatedSymbolizer() { Stop(); }
  IsolatedSymbolizer(const IsolatedSymbolizer&) = delete;
  IsolatedSymbolizer& operator=(const IsolatedSymbolizer&) = delete;

  symbolize::Answer Find(
      const Request& request,
      symbolize::Detail detail = symbolize::Detail::kDebugInfo);

  // On standard error, unless it is empty.
  void SayOnce(const std::string& remark);

  const symbolize::Options& options() const { return options_; }

 private:
  bool Start();
  void Stop();
  std::optional<symbolize::Answer> Ask(const Request& request,
                                       symbolize::Detail detail);

  symbolize::Options options_;
  pid_t worker_ = -1;
  std::FILE* stream_ = nullptr;
  // Those whose debug info has ended a worker.
  std::vector<symbolize::ModuleSource> deadly_;
  std::set<std::string> said_;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_ISOLATED_SYMBOLIZER_H_
