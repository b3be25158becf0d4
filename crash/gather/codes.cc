#include "crash/gather/codes.h"

#include <algorithm>

#include "base/text/demangle.h"

namespace unspool::crash {
namespace {

uint64_t LookupAddress(const Frame& frame) {
  return frame.pc - (frame.is_return_address ? 1 : 0);
}

bool HasUnnamedFrame(std::span<const Frame> frames, bool in_module) {
  for (size_t i = 0; i < frames.size(); ++i) {
    const Code* const code = frames[i].code;
    if (code == nullptr || (code->module != nullptr) != in_module ||
        frames[i].method == UNSPOOL_METHOD_UNLOADED ||
        (!code->places.empty() && !code->places.back().function.empty()))
      continue;
    // A wild jump leads to no code at all.
    if (in_module || code->is_generated ||
        (i + 1 < frames.size() &&
         frames[i + 1].method != UNSPOOL_METHOD_FAILED_CALL &&
         (i > 0 || frames[1].method != UNSPOOL_METHOD_GUESS)))
      return true;
  }
  return false;
}

bool HasUnnamedFrame(const Report& report, bool in_module) {
  bool has_one = false;
  report.ForEachStack([&](const Thread& stack) {
    has_one |= HasUnnamedFrame(stack.frames, in_module);
  });
  return has_one;
}

}  // namespace

void CollectCodes(ReportBuilder& builder) {
  static constexpr Code kUnknown = {};
  size_t count = 0;
  builder.report.ForEachStack(
      [&](const Thread& stack) { count += stack.frames.size(); });
  const std::span<uint64_t> room = builder.arena.Reserve<uint64_t>(count);
  std::span<uint64_t> addresses;
  builder.report.ForEachStack([&](const Thread& stack) {
    for (const Frame& frame : stack.frames)
      Append(addresses, room, LookupAddress(frame));
  });
  std::ranges::sort(addresses);
  builder.codes = builder.arena.Make<Code>(
      std::unique(addresses.begin(), addresses.end()) - addresses.begin());
  for (size_t i = 0; i < builder.codes.size(); ++i)
    builder.codes[i].address = addresses[i];
  builder.report.ForEachStack([&](const Thread& stack) {
    for (Frame& frame : stack.frames) {
      frame.code =
          builder.codes.empty() || frame.method == UNSPOOL_METHOD_UNLOADED
              ? &kUnknown
              : &*std::ranges::lower_bound(builder.codes, LookupAddress(frame),
                                           {}, &Code::address);
    }
  });
}

std::string_view KeepDemangled(std::string_view name, Arena& arena) {
  char storage[kMaxDemangledSize];
  return arena.Keep(Demangle(name, storage));
}

void SetPlace(Code& code, const SourcePlace& place, Arena& arena) {
  const std::span<SourcePlace> places = arena.Make<SourcePlace>(1);
  if (!places.empty()) places[0] = place;
  code.places = places;
}

void ImprovePlaces(Code& code, std::span<SourcePlace> places) {
  if (!code.places.empty()) {
    const SourcePlace& old = code.places.back();
    if (places.size() == 1 && places[0].line == 0 && !old.function.empty())
      return;
    if (places.back().function.empty()) places.back().function = old.function;
  }
  code.places = places;
}

void NoteUnnamedOutsideModules(ReportBuilder& builder) {
  if (HasUnnamedFrame(builder.report, false))
    builder.Note(
        "Names are missing for generated code that its JIT has neither "
        "registered by name nor put in a perf map.");
}

void NoteUnnamedInModules(ReportBuilder& builder) {
  if (HasUnnamedFrame(builder.report, true))
    builder.Note(
        "The report was made without debug files, so frames in stripped code "
        "got no names.");
}

}  // namespace unspool::crash
