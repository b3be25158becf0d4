#include "profile/inside/sample_writer.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/memory/checked_memory.h"
#include "base/syscall.h"
#include "base/text/text_writer.h"
#include "base/trampolines.h"
#include "cfi/cpu.h"

namespace unspool::profile {

static_assert(sizeof(unspool_frame) == sizeof(FrameRecord));

void SampleWriter::Reset(uint32_t thread) {
  count_ = 0;
  sample_.thread_id = thread;
  announcer_.Reset(&text_);
  BoundedText path(perf_map_path_);
  TextWriter(&path).Put("/tmp/perf-").Decimal(ProcessId()).Put(".map");
}

void SampleWriter::ReadInstruction(uint64_t pc) {
  const size_t in_page = std::min(sizeof sample_.instruction,
                                  cpu::kMinPageSize - pc % cpu::kMinPageSize);
  for (const size_t size : {sizeof sample_.instruction, in_page}) {
    if (!CheckedReader().Read(pc, sample_.instruction, size)) continue;
    sample_.instruction_size = size;
    return;
  }
}

void SampleWriter::NoteThreadName() {
  // Threads are named early in life.
  if (++count_ < 4 || count_ % 64 == 0)
    Syscall(SYS_prctl, PR_GET_NAME, sample_.thread_name);
}

bool SampleWriter::Capture(const ucontext_t& context, uint64_t address,
                           const Config& config, Ring& ring) {
  const unspool_result result =
      unspool_capture_context(&context, &frames_[0].captured, kMaxFrames, 0, 0);
  MarkTrampolines({&frames_[0].captured, static_cast<size_t>(result.count)});
  frame_count_ = result.count;
  sample_.end = result.end;
  sample_.has_guess = false;
  sample_.instruction_size = 0;

  bool has_unknown_code = false;
  for (int i = 0; i < result.count; ++i) {
    const unspool_frame frame = frames_[i].captured;
    bool is_in_module = false;
    const std::optional<FrameRecord> described =
        announcer_.Describe(frame, ring, &is_in_module);
    if (!described) return false;
    frames_[i].described = *described;
    has_unknown_code |= described->key == 0;
    sample_.has_guess |= frame.method == UNSPOOL_METHOD_GUESS;
    if (i == 0 && (!is_in_module || config.touches_memory != 0))
      ReadInstruction(frame.pc);
  }
  sample_.perf_map_size = 0;
  if (struct stat map = {};
      has_unknown_code &&
      Syscall(SYS_newfstatat, AT_FDCWD, perf_map_path_, &map, 0) == 0)
    sample_.perf_map_size = map.st_size;

  if (config.touches_memory != 0) {
    cpu::StoreRegisters(context, machine_.registers);
    machine_.thread_pointer =
        reinterpret_cast<uint64_t>(__builtin_thread_pointer());
    machine_.kernel_address = address;
  }
  return true;
}

bool SampleWriter::Commit(uint64_t weight, uint64_t cost_ns,
                          const Config& config, Ring& ring) {
  sample_.weight = weight;
  sample_.previous_cost_ns = cost_ns;
  const size_t machine_size = config.touches_memory != 0 ? sizeof machine_ : 0;
  const size_t frames_size = frame_count_ * sizeof(FrameRecord);
  return ring.Write(
      RecordType::kSample, sizeof sample_ + machine_size + frames_size,
      [&](std::span<char> bytes) {
        std::memcpy(bytes.data(), &sample_, sizeof sample_);
        std::memcpy(bytes.data() + sizeof sample_, &machine_, machine_size);
        std::memcpy(bytes.data() + sizeof sample_ + machine_size, frames_,
                    frames_size);
      });
}

}  // namespace unspool::profile
