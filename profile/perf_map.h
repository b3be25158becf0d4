// Follows another process's perf map, so that an address is named as it was
// when the map had a given size.
#ifndef UNSPOOL_PROFILE_PERF_MAP_H_
#define UNSPOOL_PROFILE_PERF_MAP_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "base/address_range.h"
#include "jitreg/perf_file.h"

namespace unspool::profile {

class PerfMap {
 public:
  // What was last written before `started`, in seconds since 1970, is a dead
  // process's.
  PerfMap(std::string path, int64_t started)
      : path_(std::move(path)), started_(started) {}

  // Reads on, up to `size`.
  void Advance(uint64_t size);

  // Empty if no line that has been read has the address.
  std::string NameAt(uint64_t address) const;

  // A number for that line, or 0.
  uint64_t LineAt(uint64_t address) const;

  // Is told of each line as it is read.
  std::function<void(AddressRange code)> on_line;

  // Why the map could not be used, or "".
  const std::string& problem() const { return problem_; }

 private:
  struct Entry {
    uint64_t end;
    // In the file, which costs no memory.
    AddressRange name;
  };

  const Entry* Find(uint64_t address) const;

  std::string path_;
  int64_t started_;
  jitreg::PerfFile file_;
  bool is_open_ = false;
  uint64_t offset_ = 0;
  // By start. A new line pushes out those that it overlaps.
  std::map<uint64_t, Entry> entries_;
  std::string problem_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_PERF_MAP_H_
