// Captures one sample into the ring. Signal-safe.
#ifndef UNSPOOL_PROFILE_INSIDE_SAMPLE_WRITER_H_
#define UNSPOOL_PROFILE_INSIDE_SAMPLE_WRITER_H_

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "profile/inside/code_announcer.h"
#include "profile/inside/config.h"

namespace unspool::profile {

// One for each thread, in memory of its own: a handler has little stack.
class SampleWriter {
 public:
  void Reset(uint32_t thread);

  // On the thread itself, before each capture.
  void NoteThreadName();

  // These return false if the ring is full. `address` is what the event
  // touched, or 0.
  bool Capture(const ucontext_t& context, uint64_t address,
               const Config& config, Ring& ring);
  bool Commit(uint64_t weight, uint64_t cost_ns, const Config& config,
              Ring& ring);
  // Leaves out the innermost frames that are in `hooks`.
  bool Commit(const AllocationRecord& allocation,
              std::span<const AddressRange> hooks, Ring& ring);

  // Whether the capture's stack ID could come again with other names.
  bool may_be_renamed() const {
    return time_ != 0 || announcer_.has_unmarked_module();
  }

 private:
  bool Write(RecordType type,
             std::initializer_list<std::span<const std::byte>> head,
             size_t first_frame, Ring& ring);
  void ReadInstruction(uint64_t pc);

  uint64_t count_;
  size_t frame_count_;
  // 0 unless a frame has no key.
  uint64_t time_;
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

#endif  // UNSPOOL_PROFILE_INSIDE_SAMPLE_WRITER_H_
