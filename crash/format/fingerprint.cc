#include "crash/format/fingerprint.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text/library_code.h"
#include "base/text/short_name.h"

namespace unspool::crash {
namespace {

uint64_t HashOfName(std::string_view name) {
  char storage[kShorteningRoom];
  uint64_t hash = 0;
  for (const char next : BareName(name, storage))
    hash = HashWords({hash, static_cast<uint8_t>(next)});
  return hash;
}

// Calls visit(hash) for each call that is the user's.
template <typename Visitor>
void ForEachUserCall(std::span<const Frame> frames, Visitor visit) {
  for (const Frame& frame : frames) {
    const FrameLine line = LineOf(frame);
    for (const SourcePlace& place : line.places) {
      if (!place.function.empty() && !IsLibraryCode(place, line.module_path))
        visit(HashOfName(place.function));
    }
    const bool is_unnamed =
        line.places.empty() || line.places.back().function.empty();
    if (is_unnamed && !line.module_path.empty() &&
        !IsRuntimeModule(line.module_path))
      visit(HashWords({HashOfName(BaseName(line.module_path)), line.offset}));
  }
}

uint64_t HashOfInnermost(std::span<const Frame> frames) {
  constexpr int kCalls = 5;
  uint64_t hash = 0;
  int count = 0;
  ForEachUserCall(frames, [&](uint64_t call) {
    if (count++ < kCalls) hash = HashWords({hash, call});
  });
  return hash;
}

// A stack may overflow anywhere in a recursion, or in something that it calls.
uint64_t HashOfRecursion(std::span<const Frame> frames) {
  const auto last = std::ranges::max_element(frames, {}, &Frame::repeats);
  if (last == frames.end() || last->repeats == 0)
    return HashOfInnermost(frames);
  const size_t end = last - frames.begin() + 1;
  uint64_t sum = 0;
  ForEachUserCall(
      frames.first(end).last(std::min<size_t>(last->cycle_length, end)),
      [&](uint64_t call) { sum += call; });
  return sum;
}

}  // namespace

uint64_t FingerprintOf(const Report& report) {
  std::span<const Frame> frames;
  if (!report.threads.empty()) frames = report.threads[0].frames;
  uint64_t types = 0;
  for (const Exception& exception : report.exceptions) {
    types = HashWords({types, HashOfName(exception.type)});
    if (!exception.throw_site.frames.empty())
      frames = exception.throw_site.frames;
  }
  return HashWords({static_cast<uint64_t>(report.fault->signal), types,
                    report.fault->cause == "stack_overflow"
                        ? HashOfRecursion(frames)
                        : HashOfInnermost(frames)});
}

}  // namespace unspool::crash
