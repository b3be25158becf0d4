// The public capture calls: each checks its arguments and starts a walk.
#include <unspool/unspool.h>

#include "unwind/api/cpu.h"
#include "unwind/cpu.h"
#include "unwind/self/self.h"
#include "unwind/self/shortcut.h"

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
    const Stop stop = Walk(Self(), memory, state, writer, [&] {
      return TakeCachedShortcut(state, memory, checked_slot, writer);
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
unspool_result CaptureContext(const void* ucontext,
                              const Request<Element>& request) {
  if (ucontext == nullptr) return kInvalidArgument;
  const auto& context = *static_cast<const ucontext_t*>(ucontext);
  return Capture(request, PinningOf(context),
                 [&](WalkFrame* frame) { cpu::LoadContext(context, frame); });
}

// Most traces need nothing but the cache, and so no CursorState. These
// functions return 0 for a trace that needs more. The caller then starts again,
// which costs little compared with the general walk.
template <typename Walk>
[[gnu::always_inline]] inline int BacktraceBy(
    void** pcs, int max, const cpu::CallerRegisters& caller, Walk walk_by) {
  CachedWalk walk = {cpu::CompactFrameOf(caller), UNSPOOL_METHOD_REGISTERS,
                     ThreadStack::Proven().end, true, kPermanentSlot};
  const auto count = static_cast<int>(walk_by(walk, pcs, pcs + max) - pcs);
  return walk.reached_root || count == max ? count : 0;
}

// Each loop is in a separate function, so that it has all the registers.
[[gnu::noinline]] int BacktraceWithoutRemembering(
    void** pcs, int max, const cpu::CallerRegisters& caller) {
  return BacktraceBy(pcs, max, caller,
                     [](CachedWalk& walk, void** next, void** end) {
                       return WalkWithoutRemembering(walk, next, end);
                     });
}

[[gnu::noinline]] int BacktraceAndRemember(void** pcs, int max,
                                           const cpu::CallerRegisters& caller,
                                           RememberedWalk& memory) {
  return BacktraceBy(pcs, max, caller,
                     [&](CachedWalk& walk, void** next, void** end) {
                       return WalkAndRemember(memory, walk, next, end);
                     });
}

[[gnu::always_inline]] inline int BacktraceFromCache(
    void** pcs, int max, const cpu::CallerRegisters& caller) {
  const AddressRange stack = ThreadStack::Proven();
  CachedWalk walk = {cpu::CompactFrameOf(caller), UNSPOOL_METHOD_REGISTERS,
                     stack.end, true, kPermanentSlot};
  if (pcs == nullptr || max <= 0 || !stack.Contains(walk.frame.sp)) return 0;
  RememberedWalk* const memory = RememberedWalk::Borrow(stack.end);
  if (memory == nullptr) return BacktraceWithoutRemembering(pcs, max, caller);
  if (memory->last_walk.MayHold(walk.frame)) {
    if (void** const end = Retrace(*memory, walk, pcs, pcs + max)) {
      memory->Return(end - pcs, 0);
      return end - pcs;
    }
  }
  return BacktraceAndRemember(pcs, max, caller, *memory);
}

}  // namespace

// The bodies of unspool_backtrace and unspool_capture, called from entry.S.
extern "C" int UnspoolBacktraceOfCaller(void** pcs, int max,
                                        const cpu::CallerRegisters* caller) {
  const int count = BacktraceFromCache(pcs, max, *caller);
  if (count != 0) return count;
  return CaptureCaller<void*>(*caller, {pcs, max}).count;
}

extern "C" unspool_result UnspoolCaptureOfCaller(
    unspool_frame* frames, int max, int skip, unsigned options,
    const cpu::CallerRegisters* caller) {
  return CaptureCaller<unspool_frame>(*caller, {frames, max, skip, options});
}

}  // namespace unspool

int unspool_backtrace_context(const void* ucontext, void** pcs, int max) {
  return unspool::CaptureContext<void*>(ucontext, {pcs, max}).count;
}

unspool_result unspool_capture_context(const void* ucontext,
                                       unspool_frame* frames, int max, int skip,
                                       unsigned options) {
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
