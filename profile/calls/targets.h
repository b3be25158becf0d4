// The functions of a file that match, and whether their calls can be counted.
#ifndef UNSPOOL_PROFILE_CALLS_TARGETS_H_
#define UNSPOOL_PROFILE_CALLS_TARGETS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "profile/calls/function_filter.h"
#include "symbolize/symbolizer.h"

namespace unspool::profile {

enum class Trap : uint8_t { kBreakpoint, kUprobe };

// How many functions can be watched: by breakpoints in each process, and by
// uprobes in all.
inline size_t MaxTargetsOf(Trap trap) {
  return trap == Trap::kBreakpoint ? 4 : 1000;
}

struct CallChoice {
  FunctionFilter filter;
  Trap trap = Trap::kBreakpoint;
  symbolize::Options symbols = {};
};

struct CallTarget {
  enum Fate : uint8_t {
    kCounted,
    kExcluded,
    kOnlyInlined,
    kNoSymbol,
    kIndirect,
    kPartOfAnother,
    kCannotProbe,
    kOverLimit
  };

  // For people.
  std::string name;
  Fate fate = kCounted;
  // Of its first instruction.
  uint64_t file_offset = 0;
  bool is_also_inlined = false;
};

// Such as "only inlined".
const char* DescribeFate(CallTarget::Fate fate);

struct FileTargets {
  // Turns those that do not fit into `room` into kOverLimit, and takes the rest
  // from it.
  void Fit(size_t& room);

  // In order of address, and then those that have none.
  std::vector<CallTarget> targets;
  bool is_stripped = false;
};

// Only the debug info tells of functions that are inlined or have no symbol.
FileTargets FindCallTargets(const symbolize::ModuleSource& source,
                            const CallChoice& choice, symbolize::Detail detail);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_CALLS_TARGETS_H_
