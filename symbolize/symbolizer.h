// Keeps modules loaded between lookups, under a memory limit. Not thread-safe.
#ifndef UNSPOOL_SYMBOLIZE_SYMBOLIZER_H_
#define UNSPOOL_SYMBOLIZE_SYMBOLIZER_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "symbolize/module.h"
#include "symbolize/status.h"

namespace unspool::symbolize {

struct Options {
  std::vector<std::string> debug_directories = {};
  size_t memory_limit = size_t{1} << 30;
  // In a process that does nothing else and may die, files are mapped and
  // libdwarf's global settings changed, for speed.
  bool owns_process = false;
  Downloader download = {};
};

struct Answer {
  // One for each address.
  std::vector<Places> places;
  // See Module::problem.
  Status problem = {};
  // Of any address that has no function.
  NameGap gap = NameGap::kNone;

  // The problem, or else the gap. Empty if there is neither.
  std::string Remark(const std::string& path) const {
    return problem.ok() ? Explain(gap, path) : problem.message();
  }
};

class Symbolizer {
 public:
  explicit Symbolizer(const Options& options);

  // The addresses are as the module's file numbers them.
  Answer Find(const ModuleSource& source, std::span<const uint64_t> addresses,
              Detail detail = Detail::kDebugInfo);

  // Of the function with that symbol, which may be demangled.
  std::optional<uint64_t> AddressOf(const ModuleSource& source,
                                    std::string_view name);

  size_t memory_used() const { return budget_.used(); }

 private:
  struct Entry {
    ModuleSource source;
    Detail detail;
    Charge charge;
    std::optional<Module> module = {};
  };

  Module& Load(const ModuleSource& source, Detail detail);
  bool EvictOldest();

  Budget budget_;
  Loading loading_;
  DebugFiles files_;
  // The most recently used is first, and is never evicted.
  std::list<Entry> entries_;
};

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_SYMBOLIZER_H_
