#include "interpose/preload/delivery.h"

#include <cstring>

#include "base/memory/checked_memory.h"
#include "crash/handler/libc_abort.h"
#include "interpose/preload/actions.h"
#include "interpose/preload/guest.h"
#include "interpose/preload/masks.h"
#include "profile/inside/session.h"
#include "profile/inside/trigger.h"

namespace unspool::preload {
namespace {

void DoNothing(int /*signal*/, siginfo_t* /*info*/, void* /*context*/) {}

SignalMask InterruptedMask(const ucontext_t& context) {
  SignalMask mask = 0;
  std::memcpy(&mask, &context.uc_sigmask, sizeof mask);
  return mask;
}

AddressRange RangeOf(const stack_t& stack) {
  return AddressRange::Sized(reinterpret_cast<uint64_t>(stack.ss_sp),
                             stack.ss_size);
}

// Queues the signal again, for the thread or the process as it came. It stays
// blocked until the handler returns.
void SendAgain(const siginfo_t& info) {
  SetMask(kAllSignals);
  const uint32_t process = ProcessId();
  if (info.si_code == SI_TKILL || info.si_code > 0) {
    Syscall(SYS_rt_tgsigqueueinfo, process, ThreadId(), info.si_signo, &info);
  } else if (Syscall(SYS_rt_sigqueueinfo, process, info.si_signo, &info) != 0) {
    // Only the main thread may repeat the sender's ID.
    Syscall(SYS_kill, process, info.si_signo);
  }
}

// Returns the handler to jump to.
Handler TakeDefaultAction(const siginfo_t& info, int signal) {
  if (const Handler report = InstallDefault(signal)) return report;
  SendAgain(info);
  return DoNothing;
}

// abort resets the action inside libc if the handler returns. So the signal
// comes again, on our stack, for a report.
void CallAbortHandler(int signal, siginfo_t* info, void* context) {
  const Action action = ProgramsAction(signal);
  if ((action.flags & SA_RESETHAND) != 0) ResetAction(signal);
  if (action.has_handler()) action.handler(signal, info, context);
  InstallDefault(signal);
  SendAgain(*info);
}

// Empty if the frame is where it belongs.
AddressRange FindPlaceForFrame(const Delivery& delivery, const Action& action,
                               const GuestThread* thread) {
  const uint64_t sp = InterruptedSp(*delivery.context);
  const AddressRange kernels = RangeOf(delivery.context->uc_stack);
  if (!kernels.Contains(delivery.sp) || kernels.Contains(sp - 1)) return {};
  if ((action.flags & SA_ONSTACK) == 0)
    return PlaceFrameBelowInterrupted(delivery);
  if (thread == nullptr) return {};
  const AddressRange programs = RangeOf(thread->programs_stack);
  if (!programs.empty() && !programs.Contains(sp - 1))
    return PlaceFrame(delivery, programs.end);
  // Go asks the kernel directly, and takes our stack for all handlers, since a
  // goroutine's is too small.
  return programs.empty() && HasGoRuntime()
             ? AddressRange{}
             : PlaceFrameBelowInterrupted(delivery);
}

// Returns false where the kernel would have found no room.
bool MoveFrame(Delivery& delivery, const Action& action,
               const GuestThread* thread) {
  const AddressRange place = FindPlaceForFrame(delivery, action, thread);
  if (place.empty()) return true;
  const AddressRange programs =
      thread != nullptr ? RangeOf(thread->programs_stack) : AddressRange{};
  if ((programs.Contains(place.end - 1) && place.start <= programs.start) ||
      !IsReadable(place.start) || !IsReadable(place.end - 1))
    return false;
  std::memcpy(reinterpret_cast<void*>(place.start),
              reinterpret_cast<void*>(delivery.sp), place.size());
  const uint64_t distance = place.start - delivery.sp;
  delivery.sp = place.start;
  delivery.info = reinterpret_cast<siginfo_t*>(
      reinterpret_cast<uint64_t>(delivery.info) + distance);
  delivery.context = reinterpret_cast<ucontext_t*>(
      reinterpret_cast<uint64_t>(delivery.context) + distance);
  FixMovedFrame(delivery, distance);
  return true;
}

// As the kernel does, it forces a SIGSEGV, or dies if that was the signal.
Handler FailForLackOfRoom(const siginfo_t& info) {
  if (info.si_signo == SIGSEGV) return TakeDefaultAction(info, SIGSEGV);
  siginfo_t forced = {};
  forced.si_signo = SIGSEGV;
  forced.si_code = SI_KERNEL;
  SendAgain(forced);
  return DoNothing;
}

Handler Route(Delivery& delivery) {
  const int signal = static_cast<int>(delivery.signal);
  const Action action = ProgramsAction(signal);
  if (!IsFromKernel(delivery)) {
    if (action.has_handler()) return action.handler;
    // Another handler has read ours from the kernel, and is passing it on.
    const Handler report =
        action.is_default() ? InstallDefault(signal) : nullptr;
    return report != nullptr ? report : DoNothing;
  }
  const siginfo_t& info = *delivery.info;
  ucontext_t& context = *delivery.context;
  if (signal == SIGIO && duties.records && info.si_code == SI_KERNEL &&
      profile::AnswerQueueOverflow(action.is_default()))
    return DoNothing;

  GuestThread* thread = GuestThread::Of(context.uc_stack);
  const SignalMask interrupted = InterruptedMask(context);
  const bool is_sent = info.si_code <= 0;
  const SignalMask shown =
      thread != nullptr ? ShownMask(*thread, interrupted) : interrupted;
  if ((shown & ~interrupted & MaskOf(signal)) != 0) {
    // The kernel lets no fault be blocked.
    if (!is_sent) return TakeDefaultAction(info, signal);
    // It waits, as for sigwait, so the thread has to block it after all.
    std::memcpy(&context.uc_sigmask, &shown, sizeof shown);
    SendAgain(info);
    return DoNothing;
  }
  const bool is_abort = duties.reports_crashes && !action.is_default() &&
                        crash::IsRaisedByAbort(info, &context);
  if (action.is_ignored() && is_sent && !is_abort) return DoNothing;
  if (!action.has_handler()) return TakeDefaultAction(info, signal);

  if (!MoveFrame(delivery, action, thread)) return FailForLackOfRoom(info);
  const SignalMask added =
      (action.mask & ~MaskOf(profile::kSampleSignal)) |
      ((action.flags & SA_NODEFER) != 0 ? 0 : MaskOf(signal));
  delivery.mask = MaskForHandler(thread, interrupted, added,
                                 StartsOnOurStack(signal, action))
                      .value_or(Delivery::kSameMask);
  if (is_abort) return CallAbortHandler;
  if ((action.flags & SA_RESETHAND) != 0) ResetAction(signal);
  return action.handler;
}

}  // namespace

[[gnu::used]] void UnspoolRouteSignal(Delivery& delivery) {
  delivery.mask = Delivery::kSameMask;
  delivery.handler = Route(delivery);
}

}  // namespace unspool::preload
