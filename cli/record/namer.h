// Finishes profiles, with one symbolizer for them all.
#ifndef UNSPOOL_CLI_RECORD_NAMER_H_
#define UNSPOOL_CLI_RECORD_NAMER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "cli/symbolize/isolated_symbolizer.h"
#include "profile/collect/builder.h"

namespace unspool::cli {

class Namer {
 public:
  explicit Namer(const symbolize::Options& options) : options_(options) {}

  // A module can take seconds, so `meanwhile` is called before each, if it is
  // set.
  profile::Profile Finish(profile::Builder& builder,
                          const std::function<void()>& meanwhile = {}) {
    return Name(&profile::Builder::Finish, builder, meanwhile);
  }
  profile::Profile Snapshot(profile::Builder& builder,
                            const std::function<void()>& meanwhile) {
    return Name(&profile::Builder::Snapshot, builder, meanwhile);
  }

 private:
  profile::Profile Name(decltype(&profile::Builder::Finish) make,
                        profile::Builder& builder,
                        const std::function<void()>& meanwhile);
  symbolize::Answer Symbolize(const Request& request);

  symbolize::Options options_;
  std::optional<IsolatedSymbolizer> symbolizer_;
  // Of the files with no build ID that it has been asked about, by path.
  std::map<std::string, uint64_t> stamps_;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_NAMER_H_
