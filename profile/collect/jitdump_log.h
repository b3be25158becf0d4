// Follows another process's jitdump, so that an address means what it did at a
// given time.
#ifndef UNSPOOL_PROFILE_COLLECT_JITDUMP_LOG_H_
#define UNSPOOL_PROFILE_COLLECT_JITDUMP_LOG_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "jitreg/perf/jitdump_reader.h"
#include "jitreg/perf/perf_file.h"

namespace unspool::profile {

// It keeps at most 256 MiB.
class JitdumpLog {
 public:
  struct Line {
    uint64_t offset;
    uint32_t number;
    std::string file;
  };

  struct Function {
    // Null if it has none.
    const Line* LineAt(uint64_t address) const;

    AddressRange addresses;
    std::string name;
    std::string code;
    // In rising order.
    std::vector<Line> lines = {};
    // Since when it has been there.
    uint64_t time = 0;
  };

  // Whether a JIT maps a file of this name to tell perf of it.
  static bool IsNameOfOne(const std::string& path);

  jitreg::PerfResult Open(const std::string& path, uid_t owner) {
    return file_.Open(path.c_str(), 0, owner);
  }

  // By CLOCK_MONOTONIC. Returns whether anything has changed.
  bool ReadUntil(uint64_t time,
                 const std::function<void(const Function&)>& on_code = {});

  const Function* FunctionAt(uint64_t address) const;

  // What no function covers reads as traps. Fails if that is all of it.
  bool ReadCode(uint64_t address, void* out, size_t size) const;

 private:
  void Place(Function function);

  jitreg::PerfFile file_;
  jitreg::JitdumpState state_;
  uint64_t offset_ = 0;
  // Of the record at that offset, if it has been seen.
  uint64_t next_time_ = 0;
  size_t bytes_ = 0;
  // By their ends.
  std::map<uint64_t, Function> functions_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_JITDUMP_LOG_H_
