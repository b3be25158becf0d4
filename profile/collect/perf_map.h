// Follows another process's perf map, so that an address is named as it was
// when the map had a given size.
#ifndef UNSPOOL_PROFILE_COLLECT_PERF_MAP_H_
#define UNSPOOL_PROFILE_COLLECT_PERF_MAP_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "base/address_range.h"
#include "base/os/file.h"
#include "jitreg/perf/perf_file.h"
#include "profile/inside/records.h"

namespace unspool::profile {

class PerfMap {
 public:
  // `on_line` is told of each line as it is read.
  PerfMap(pid_t process, std::function<void(AddressRange code)> on_line);

  // Takes the sampler's word on where the map is, and what was in it at first.
  void Locate(const PerfMapRecord& record);

  // For a sampler outside the process, which may be another user's. One that
  // has ended has no start that we can know.
  void Accept(uid_t owner, bool is_running);
  // 0 if there is no map yet.
  uint64_t Size() { return Open() ? file_.file().extent().end : 0; }

  // Whether a map of this size has anything from this image.
  bool IsBegun(uint64_t size) const {
    return size != 0 && size != inherited_size_;
  }

  // Reads on, up to `size`.
  void Advance(uint64_t size);

  // Reads no more lines, since they may be those of the next image.
  void EndImage() { is_frozen_ = true; }
  // After exec the path is the same, but the lines so far mean nothing.
  void BeginImage();

  // Empty if no line that has been read has the address.
  std::string NameAt(uint64_t address) const;

  // A number for that line, or 0.
  uint64_t LineAt(uint64_t address) const;

  // Why the map could not be used, or "".
  const std::string& problem() const { return problem_; }

 private:
  struct Entry {
    uint64_t end;
    // In the file, which costs no memory.
    AddressRange name;
  };

  bool Open();
  void MoveTo(uint64_t offset);
  std::string ReadTail() const;
  const Entry* Find(uint64_t address) const;

  pid_t process_;
  std::function<void(AddressRange code)> on_line_;
  // What was last written before this is a dead process's.
  int64_t start_ns_;
  // The process's own /tmp, if that is not ours.
  File folder_;
  std::string name_;
  uid_t owner_;
  bool is_running_ = true;
  bool follows_exec_ = false;
  bool is_located_ = false;
  bool was_last_image_located_ = false;
  uint64_t inherited_size_ = 0;
  jitreg::PerfFile file_;
  bool is_open_ = false;
  bool is_frozen_ = false;
  uint64_t offset_ = 0;
  // The bytes before `offset_`. If they change, the map has been written anew.
  std::string tail_;
  // Keeps the numbers of lines distinct when that happens.
  uint64_t first_line_number_ = 0;
  // By start. A new line pushes out those that it overlaps.
  std::map<uint64_t, Entry> entries_;
  std::string problem_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_PERF_MAP_H_
