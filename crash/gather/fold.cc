#include "crash/gather/fold.h"

#include <algorithm>

#include "base/trampolines.h"

namespace unspool::crash {
namespace {

constexpr size_t kMaxCycleLength = 64;
// Less recursion than this is easier to read as it is.
constexpr size_t kMinRepeats = 4;
constexpr size_t kInnerFrames = 384;
constexpr size_t kOuterFrames = 128;

// `length` frames, and then the same `repeats` more times.
struct Run {
  size_t span() const { return length * (repeats + 1); }

  size_t length = 1;
  size_t repeats = 0;
};

Run RunAtStart(std::span<const unspool_frame> frames) {
  Run best;
  size_t best_reach = 0;
  for (size_t length = 1; length <= kMaxCycleLength; ++length) {
    size_t reach = length;
    while (reach < frames.size() &&
           frames[reach].pc == frames[reach - length].pc)
      ++reach;
    if (reach / length > kMinRepeats && reach > best_reach) {
      best = {length, reach / length - 1};
      best_reach = reach;
    }
  }
  return best;
}

// Calls visit(first frame, Run, how many frames the runs before it show).
template <typename Visitor>
void ForEachRun(std::span<const unspool_frame> frames, Visitor visit) {
  for (size_t first = 0, shown = 0; first < frames.size();) {
    const Run run = RunAtStart(frames.subspan(first));
    visit(first, run, shown);
    first += run.span();
    shown += run.length;
  }
}

std::span<Frame> Fold(std::span<const unspool_frame> frames, Arena& arena) {
  size_t total = 0;
  ForEachRun(frames, [&](size_t, Run run, size_t) { total += run.length; });
  const auto room = arena.Reserve<Frame>(
      std::min(total, kInnerFrames + kOuterFrames + kMaxCycleLength));
  std::span<Frame> folded;
  if (room.empty()) return folded;
  ForEachRun(frames, [&](size_t first, Run run, size_t shown) {
    if (shown >= kInnerFrames && shown + kOuterFrames < total) {
      folded.back().omitted += run.span();
      return;
    }
    for (size_t i = first; i < first + run.length; ++i) {
      Append(folded, room,
             {i, frames[i].pc, frames[i].sp, frames[i].method,
              frames[i].is_return_address != 0});
    }
    folded.back().cycle_length = run.length;
    folded.back().repeats = run.repeats;
  });
  return folded;
}

}  // namespace

void FoldInto(Thread& thread, std::span<unspool_frame> frames,
              const unspool_result& result, Arena& arena) {
  frames = frames.first(result.count);
  MarkTrampolines(frames);
  thread.frames = Fold(frames, arena);
  thread.end = result.end;
  thread.end_address = result.address;
}

}  // namespace unspool::crash
