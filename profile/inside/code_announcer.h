// Tells the collector what code a frame is in, at the time of the sample.
// Signal-safe.
#ifndef UNSPOOL_PROFILE_INSIDE_CODE_ANNOUNCER_H_
#define UNSPOOL_PROFILE_INSIDE_CODE_ANNOUNCER_H_

#include <unspool/unspool.h>

#include <climits>
#include <cstdint>
#include <optional>

#include "profile/inside/ring.h"

namespace unspool::profile {

// Call it for each new ring, while no sample is being taken.
void ForgetAnnouncedCode();

// One for each thread. Zeroed memory is a valid initial state.
class CodeAnnouncer {
 public:
  // A module that can be unloaded, and that no build ID tells from the next one
  // at its path. Each sample checks that the path leads to the same file.
  struct UnmarkedModule {
    uint64_t id;
    uint64_t key;
    uint64_t stamp;
    // These count the thread's samples.
    uint64_t found_at;
    uint64_t checked_at;
    char path[256];
  };

  struct Text {
    UnmarkedModule unmarked[8];
    char name[1024];
    char path[PATH_MAX];
    char mapped_path[PATH_MAX];
  };

  void BeginSample() {
    ++sample_count_;
    has_unmarked_module_ = false;
  }
  // Whether the sample has had a frame in an UnmarkedModule.
  bool has_unmarked_module() const { return has_unmarked_module_; }

  // For a frame of the calling thread. Empty if the ring is full, or no
  // descriptor could be had.
  std::optional<FrameRecord> Describe(const unspool_frame& frame, Ring& ring,
                                      bool* is_in_module) {
    const uint64_t address = frame.pc - frame.is_return_address;
    for (const unspool_module& module : permanent_) {
      if (address - module.start < module.end - module.start) {
        *is_in_module = true;
        return FrameRecord{address, module.id, 0, 0};
      }
    }
    return Find(frame, ring, is_in_module);
  }

  // `text` is room for what only new code needs.
  void Reset(Text* text);

 private:
  std::optional<FrameRecord> Find(const unspool_frame& frame, Ring& ring,
                                  bool* is_in_module);
  std::optional<FrameRecord> DescribeGenerated(uint64_t address, Ring& ring);
  // These return the module's key.
  std::optional<uint64_t> KeyOfUnmarked(const unspool_module& module);
  std::optional<uint64_t> AnnounceModule(uint64_t address,
                                         const unspool_module& module,
                                         Ring& ring);
  std::optional<uint64_t> AnnounceUnmarked(uint64_t address,
                                           const unspool_module& module,
                                           ModuleRecord& record, Ring& ring);
  void RememberUnmarked(uint64_t id, uint64_t key, uint64_t stamp);

  unspool_module permanent_[6];
  size_t next_permanent_;
  size_t unmarked_count_;
  uint64_t sample_count_;
  bool has_unmarked_module_;
  Text* text_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_CODE_ANNOUNCER_H_
