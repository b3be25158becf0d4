// The public capture calls: each checks its arguments and starts a walk.
#include <unspool/unspool.h>

#include "jitreg/registry/registry.h"
#include "unwind/api/cpu.h"
#include "unwind/cpu.h"
#include "unwind/rule_finder.h"
#include "unwind/self/merged_table.h"
#include "unwind/self/self.h"
#include "unwind/self/stacks/shortcut.h"

namespace unspool {
namespace {

constexpr unspool_result kInvalidArgument = {0, UNSPOOL_END_INVALID_ARGUMENT,
                                             0};

template <typename Element>
struct Request {
  Element* buffer;
  int max;
  int skip = 0;
  unsigned options = 0;

  bool is_valid() const {
    return max >= 0 && skip >= 0 && (options & ~kKnownOptions) == 0 &&
           (buffer != nullptr || max == 0);
  }
};

// load_first_frame(WalkFrame*) may be called twice.
template <typename Element, typename Loader>
[[gnu::always_inline]] inline unspool_result Capture(
    const Request<Element>& request, Pinned first_pc, Loader load_first_frame) {
  if (!request.is_valid()) return kInvalidArgument;
  return WalkTrackingEnough([&](
      Tracking tracking) __attribute__((always_inline)) {
    CursorState state(tracking, first_pc, request.options);
    load_first_frame(&state.frame);
    StackMemory memory = OwnStackMemory(&state);
    TraceWriter<Element> writer = {request.buffer, request.buffer + request.max,
                                   request.skip};
    ModuleSlot checked_slot = kPermanentSlot;
    const bool remembers = state.frame.code().is_return_address();
    const Stop stop = Walk(Self(), memory, state, writer, [&] {
      return TakeCachedShortcut(state, memory, checked_slot, remembers, writer);
    });
    return unspool_result{static_cast<int>(writer.next - request.buffer),
                          stop.end, stop.address};
  });
}

template <typename Element>
[[gnu::noinline]] unspool_result CaptureCaller(
    const cpu::CallerRegisters& caller, const Request<Element>& request) {
  return Capture(request, PinningOfLiveFrames(),
                 [&](WalkFrame* frame) { cpu::LoadCaller(caller, frame); });
}

template <typename Element>
[[gnu::noinline]] unspool_result CaptureContext(
    const void* ucontext, const Request<Element>& request) {
  if (ucontext == nullptr) return kInvalidArgument;
  const auto& context = *static_cast<const ucontext_t*>(ucontext);
  return Capture(request, PinningOf(context),
                 [&](WalkFrame* frame) { LoadOwnContext(context, frame); });
}

// Most traces need nothing but the caches, and so no CursorState. These three
// return 0 for one that does: starting again costs little beside that.

template <typename Element>
[[gnu::always_inline]] inline int CountIfWhole(const CachedWalk& walk,
                                               int count, int max) {
  // Only a detailed trace has to tell whether the next word is a frame.
  return walk.reached_root || (std::is_pointer_v<Element> && count == max)
             ? count
             : 0;
}

template <typename Element>
[[gnu::always_inline]] inline int CaptureCallerByCaches(
    const cpu::CallerRegisters& caller, Element* buffer, int max) {
  const AddressRange stack = ThreadStack::Proven();
  CachedWalk walk = {cpu::CompactFrameOf(caller), UNSPOOL_METHOD_REGISTERS,
                     stack.end, true, kPermanentSlot};
  if (buffer == nullptr || max <= 0 || !stack.Contains(walk.frame.sp)) return 0;
  Element* const end = WalkByCaches(walk, buffer, buffer + max);
  return CountIfWhole<Element>(walk, end - buffer, max);
}

[[gnu::noinline]] void CacheRuleOf(uint64_t return_address) {
  if (Self().IsInModule(return_address))
    FindRule(Self(), {return_address, PcKind::kReturnAddress},
             PinningOfLiveFrames(), 0);
}

// In a handler all is cold, so this touches as little code and data as it can.
template <typename Element>
[[gnu::noinline, gnu::flatten]] int CaptureContextByCaches(const void* ucontext,
                                                           Element* buffer,
                                                           int max) {
  if (ucontext == nullptr || buffer == nullptr || max < 2) return 0;
  const auto& context = *static_cast<const ucontext_t*>(ucontext);
  const AddressRange stack = ThreadStack::Proven();
  const CompactFrame first = cpu::CompactFrameOf(context);
  if (!stack.Contains(first.sp) || !cpu::IsInSignalFrame(context) ||
      jitreg::MayHaveRuleAt(first.pc))
    return 0;
  CachedWalk walk = {first, UNSPOOL_METHOD_REGISTERS, stack.end, true,
                     kPermanentSlot};
  const cfi::CompactRule rule = LookUpTableRule(first.pc);
  if (!rule.suits_call_site() || !StepDirectly(rule, walk)) return 0;
  Store(buffer, first, UNSPOOL_METHOD_REGISTERS, false);
  TraceSink<Element*> sink = {buffer + 1, buffer + max};
  for (Element* stalled = nullptr;; stalled = sink.next) {
    WalkCachedFrames(walk, sink);
    if (walk.reached_root || !sink.has_room() || sink.next == stalled) break;
    CacheRuleOf(walk.frame.pc);
  }
  return CountIfWhole<Element>(walk, sink.next - buffer, max);
}

[[gnu::noinline]] int BacktraceByCaches(void** pcs, int max,
                                        const cpu::CallerRegisters& caller) {
  return CaptureCallerByCaches(caller, pcs, max);
}

[[gnu::noinline]] int FramesByCaches(unspool_frame* frames, int max,
                                     const cpu::CallerRegisters& caller) {
  return CaptureCallerByCaches(caller, frames, max);
}

bool IsPlain(int skip, unsigned options) {
  return skip == 0 && (options & ~kKnownOptions) == 0;
}

}  // namespace

// The bodies of unspool_backtrace and unspool_capture, called from entry.S.
extern "C" int UnspoolBacktraceOfCaller(void** pcs, int max,
                                        const cpu::CallerRegisters* caller) {
  const int count = BacktraceByCaches(pcs, max, *caller);
  if (count != 0) return count;
  return CaptureCaller<void*>(*caller, {pcs, max}).count;
}

extern "C" unspool_result UnspoolCaptureOfCaller(
    unspool_frame* frames, int max, int skip, unsigned options,
    const cpu::CallerRegisters* caller) {
  const int count =
      IsPlain(skip, options) ? FramesByCaches(frames, max, *caller) : 0;
  if (count != 0) return {count, UNSPOOL_END_ROOT, 0};
  return CaptureCaller<unspool_frame>(*caller, {frames, max, skip, options});
}

}  // namespace unspool

int unspool_backtrace_context(const void* ucontext, void** pcs, int max) {
  if (const int count = unspool::CaptureContextByCaches(ucontext, pcs, max))
    return count;
  return unspool::CaptureContext<void*>(ucontext, {pcs, max}).count;
}

unspool_result unspool_capture_context(const void* ucontext,
                                       unspool_frame* frames, int max, int skip,
                                       unsigned options) {
  const int count = unspool::IsPlain(skip, options)
                        ? unspool::CaptureContextByCaches(ucontext, frames, max)
                        : 0;
  if (count != 0) return {count, UNSPOOL_END_ROOT, 0};
  return unspool::CaptureContext<unspool_frame>(ucontext,
                                                {frames, max, skip, options});
}

unspool_result unspool_capture_registers(const unspool_registers* registers,
                                         unspool_frame* frames, int max,
                                         int skip, unsigned options) {
  if (registers == nullptr) return unspool::kInvalidArgument;
  return unspool::Capture<unspool_frame>(
      {frames, max, skip, options}, unspool::Pinned::kNo,
      [&](unspool::WalkFrame* frame) {
        unspool::LoadRegisters(*registers, frame);
      });
}
