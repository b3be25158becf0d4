// Captures one sample into the ring. Signal-safe.
#ifndef UNSPOOL_PROFILE_SAMPLER_SAMPLE_WRITER_H_
#define UNSPOOL_PROFILE_SAMPLER_SAMPLE_WRITER_H_

#include <ucontext.h>

#include <cstdint>

#include "profile/sampler/code_announcer.h"
#include "profile/sampler/config.h"
#include "profile/sampler/trigger.h"

namespace unspool::profile {

// One for each thread, in memory of its own: a handler has little stack.
class SampleWriter {
 public:
  void Reset(uint32_t thread);

  void NoteCost(uint64_t nanoseconds) {
    sample_.previous_cost_ns = nanoseconds;
  }

  // Returns false if the ring is full.
  bool Write(const ucontext_t& context, const Trigger::Firing& firing,
             const Config& config, Ring& ring);

 private:
  void ReadInstruction(uint64_t pc);

  uint64_t count_;
  SampleRecord sample_;
  MachineRecord machine_;
  char perf_map_path_[32];
  CodeAnnouncer announcer_;
  // Each becomes its record, in place.
  union {
    unspool_frame captured;
    FrameRecord described;
  } frames_[kMaxFrames];
  // Last, so that a usual sample stays within one page.
  CodeAnnouncer::Text text_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_SAMPLER_SAMPLE_WRITER_H_
