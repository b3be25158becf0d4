// Names addresses of the running process.
#ifndef UNSPOOL_SYMBOLIZE_LIVE_H_
#define UNSPOOL_SYMBOLIZE_LIVE_H_

#include <cstdint>
#include <string>

#include "symbolize/place.h"
#include "symbolize/status.h"
#include "symbolize/symbolizer.h"

namespace unspool::symbolize {

struct LiveAnswer {
  Places places = {};
  // Empty outside modules.
  std::string module_path = {};
  uint64_t offset = 0;
  bool is_generated = false;
  Status problem = {};
  // As in ModuleSource.
  std::string other_path = {};
};

LiveAnswer FindLive(Symbolizer& symbolizer, uint64_t address);

// For a file that may be rebuilt while its symbols are cached.
ModuleSource SourceOfFile(const std::string& path);

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_LIVE_H_
