#include "interpose/preload/alternate_stacks.h"

#include <cerrno>

#include "interpose/preload/delivery.h"
#include "interpose/preload/guest.h"
#include "interpose/preload/hook.h"
#include "profile/inside/session.h"

namespace unspool::preload {
namespace {

// SS_AUTODISARM, which glibc's headers lack.
constexpr uint32_t kAutoDisarm = 1U << 31;

// Null if the kernel has another stack than ours, as after a raw call.
GuestThread* ThreadWithOurStack() {
  GuestThread* own = GuestThread::Own();
  return own != nullptr && GuestThread::Of(PresentSignalStack()) == own &&
                 !IsBorrowingMemory()
             ? own
             : nullptr;
}

}  // namespace

int64_t ChangeAlternateStack(const stack_t* given, stack_t* old) {
  GuestThread* thread = ThreadWithOurStack();
  if (thread == nullptr) return Syscall(SYS_sigaltstack, given, old);
  stack_t before = thread->programs_stack;
  const bool is_on_it = reinterpret_cast<uint64_t>(&before) -
                            reinterpret_cast<uint64_t>(before.ss_sp) <
                        before.ss_size;
  before.ss_flags = before.ss_size == 0 ? SS_DISABLE
                    : is_on_it          ? SS_ONSTACK
                                        : 0;
  if (given != nullptr) {
    const uint32_t mode = given->ss_flags & ~kAutoDisarm;
    if (is_on_it) return -EPERM;
    if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE) return -EINVAL;
    if (mode != SS_DISABLE && given->ss_size < LeastAlternateStackSize())
      return -ENOMEM;
    if (mode != SS_DISABLE && (given->ss_flags & kAutoDisarm) != 0) {
      // Only the kernel can arm it again as a handler returns.
      if (duties.records)
        profile::GiveUpCallingThread(profile::kOwnSignalStack);
      if (const int64_t result = Syscall(SYS_sigaltstack, given, nullptr))
        return result;
    } else {
      const SignalMask mask = SetMask(kAllSignals);
      thread->programs_stack = mode == SS_DISABLE ? stack_t{} : *given;
      SetMask(mask);
    }
  }
  if (old != nullptr) *old = before;
  return 0;
}

UNSPOOL_HOOK(int, sigaltstack, const stack_t* given, stack_t* old) {
  if (!duties.any()) return UNSPOOL_NEXT(sigaltstack)(given, old);
  const int64_t result = ChangeAlternateStack(given, old);
  if (result != 0) errno = static_cast<int>(-result);
  return result != 0 ? -1 : 0;
}

}  // namespace unspool::preload
