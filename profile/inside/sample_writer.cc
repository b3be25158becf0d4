#include "profile/inside/sample_writer.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/memory/checked_memory.h"
#include "base/os/clock.h"
#include "base/syscall.h"
#include "base/text/text_writer.h"
#include "base/trampolines.h"
#include "cfi/cpu.h"

namespace unspool::profile {

namespace {

static_assert(sizeof(unspool_frame) == sizeof(FrameRecord));

template <typename T>
std::span<const std::byte> BytesOf(const T& value, bool is_wanted = true) {
  return std::as_bytes(std::span(&value, is_wanted ? 1 : 0));
}

}  // namespace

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
  announcer_.BeginSample();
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
  time_ = has_unknown_code ? FastNanoseconds() : 0;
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

bool SampleWriter::Write(RecordType type,
                         std::initializer_list<std::span<const std::byte>> head,
                         size_t first_frame, Ring& ring) {
  const std::span<const std::byte> tail[] = {
      std::as_bytes(std::span(frames_ + first_frame, frames_ + frame_count_)),
      BytesOf(time_, time_ != 0)};
  size_t size = tail[0].size() + tail[1].size();
  for (const auto part : head) size += part.size();
  return ring.Write(type, size, [&](std::span<char> bytes) {
    const auto append = [&](std::span<const std::byte> part) {
      std::memcpy(bytes.data(), part.data(), part.size());
      bytes = bytes.subspan(part.size());
    };
    std::ranges::for_each(head, append);
    std::ranges::for_each(tail, append);
  });
}

bool SampleWriter::Commit(uint64_t weight, uint64_t cost_ns,
                          const Config& config, Ring& ring) {
  sample_.weight = weight;
  sample_.previous_cost_ns = cost_ns;
  return Write(
      RecordType::kSample,
      {BytesOf(sample_), BytesOf(machine_, config.touches_memory != 0)}, 0,
      ring);
}

bool SampleWriter::Commit(const AllocationRecord& allocation,
                          std::span<const AddressRange> hooks, Ring& ring) {
  size_t first = 0;
  const auto holds_first = [&](AddressRange range) {
    return range.Contains(frames_[first].described.address);
  };
  while (first < frame_count_ && std::ranges::any_of(hooks, holds_first))
    ++first;
  sample_.instruction_size = 0;
  return Write(RecordType::kAllocation, {BytesOf(allocation), BytesOf(sample_)},
               first, ring);
}

}  // namespace unspool::profile
