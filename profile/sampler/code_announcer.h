// Tells the collector what code a frame is in, at the time of the sample.
// Signal-safe.
#ifndef UNSPOOL_PROFILE_SAMPLER_CODE_ANNOUNCER_H_
#define UNSPOOL_PROFILE_SAMPLER_CODE_ANNOUNCER_H_

#include <unspool/unspool.h>

#include <climits>
#include <cstdint>
#include <optional>

#include "profile/sampler/ring.h"

namespace unspool::profile {

// Call it for each new ring, while no sample is being taken.
void ForgetAnnouncedCode();

// One for each thread. Zeroed memory is a new one.
class CodeAnnouncer {
 public:
  struct Text {
    char name[1024];
    char path[PATH_MAX];
  };

  // For a frame of the calling thread. Empty if the ring is full.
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
  bool AnnounceModule(uint64_t address, const unspool_module& module,
                      Ring& ring);

  unspool_module permanent_[6];
  size_t next_permanent_;
  Text* text_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_SAMPLER_CODE_ANNOUNCER_H_
