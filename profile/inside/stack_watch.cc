#include "profile/inside/stack_watch.h"

#include <elf.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/auxv.h"
#include "base/memory/checked_memory.h"
#include "base/os/file.h"
#include "base/os/maps_reader.h"
#include "base/os/signal_stack.h"
#include "base/text/text_writer.h"

namespace unspool::profile {
namespace {

constexpr uint64_t kSightingPeriodNs = 100000;
constexpr uint32_t kSightingsNeeded = 10;

// PERF_REG_X86_SP and PERF_REG_ARM64_SP, from <asm/perf_regs.h>.
constexpr int kPerfStackPointer = cpu::kElfMachine == EM_X86_64 ? 7 : 31;

// The file ends in "0xSP 0xPC", or says "running".
std::optional<uint64_t> StackPointerIfAsleep(uint32_t thread) {
  char text[256];
  BoundedText path(text);
  TextWriter(&path).Put("/proc/self/task/").Decimal(thread).Put("/syscall");
  File file;
  if (file.Open(text) != 0) return std::nullopt;
  std::string_view line(
      text, std::max<int64_t>(
                0, Syscall(SYS_read, file.descriptor(), text, sizeof text)));
  line = {text, std::min(line.rfind(" 0x"), line.size())};
  const size_t start = line.rfind(" 0x");
  uint64_t sp = 0;
  if (start != std::string_view::npos)
    std::from_chars(text + start + 3, line.end(), sp, 16);
  return sp != 0 ? std::optional(sp) : std::nullopt;
}

// glibc keeps that list in the thread's descriptor, at the top of its stack.
bool IsNearDescriptor(uint32_t thread, uint64_t sp, AddressRange mapping) {
  constexpr uint64_t kReach = 128 << 10;
  uint64_t list = 0;
  size_t size = 0;
  return Syscall(SYS_get_robust_list, thread, &list, &size) == 0 &&
         mapping.Contains(list) && list - sp < kReach;
}

}  // namespace

// A mapping with a guard below it is taken for one stack. In the heap, or in a
// pool of fibers, nothing shows where a stack ends.
bool StackMap::HasRoom(uint32_t thread, uint64_t sp) {
  // An arena of malloc has more unused space than this beside it.
  constexpr uint64_t kLargestGuard = 1 << 20;
  if (mappings_.empty()) {
    MapsReader maps;
    while (const auto range = maps.Next()) mappings_.Append(*range);
  }
  const AddressRange* mapping =
      std::ranges::upper_bound(mappings_, sp, {}, &AddressRange::end);
  if (mapping == mappings_.begin() || mapping == mappings_.end() ||
      !mapping->Contains(sp))
    return false;
  // The main thread's stack grows.
  if (mapping->Contains(AuxiliaryValue(AT_RANDOM))) return true;
  const AddressRange& below = mapping[-1];
  const bool has_guard = below.end == mapping->start &&
                         below.size() <= kLargestGuard &&
                         !IsReadable(below.start);
  return sp - mapping->start >= 2 * SignalFrameSize() &&
         (has_guard || IsNearDescriptor(thread, sp, *mapping));
}

StackWatch::Verdict StackWatch::Start(uint32_t thread, bool is_signalled_asleep,
                                      StackMap& stacks) {
  const std::optional<uint64_t> sp = StackPointerIfAsleep(thread);
  if (sp && !stacks.HasRoom(thread, *sp)) return Verdict::kMayLackRoom;
  if (sp && is_signalled_asleep) return Verdict::kHasRoom;
  perf_event_attr attributes = {};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_TASK_CLOCK;
  attributes.sample_period = kSightingPeriodNs;
  attributes.sample_type = PERF_SAMPLE_REGS_USER;
  attributes.sample_regs_user = uint64_t{1} << kPerfStackPointer;
  // Without perf events, a running thread cannot be watched at all.
  return event_.Open(attributes, thread, 0, 10 * kSightingsNeeded) == 0
             ? Verdict::kUndecided
             : Verdict::kHasRoom;
}

StackWatch::Verdict StackWatch::Check(uint32_t thread, bool is_signalled_asleep,
                                      StackMap& stacks) {
  if (!event_.is_open()) return Start(thread, is_signalled_asleep, stacks);
  bool has_room = true;
  event_.TakeSamples([&](const PerfEvent::Sample& sample) {
    // The first word is the ABI.
    has_room = has_room && stacks.HasRoom(thread, sample[1]);
    ++sightings_;
  });
  if (!has_room) return Verdict::kMayLackRoom;
  return sightings_ >= kSightingsNeeded ||
                 (is_signalled_asleep && StackPointerIfAsleep(thread))
             ? Verdict::kHasRoom
             : Verdict::kUndecided;
}

}  // namespace unspool::profile
