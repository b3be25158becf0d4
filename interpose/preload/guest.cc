#include "interpose/preload/guest.h"

#include <pthread.h>

#include <atomic>
#include <cerrno>

#include "base/address_range.h"
#include "base/memory/wiped_on_fork.h"
#include "base/os/call_on_stack.h"
#include "interpose/preload/actions.h"
#include "interpose/preload/masks.h"
#include "profile/inside/session.h"

namespace unspool::preload {
namespace {

static_assert(sizeof(GuestThread) <= AlternateStack::kUserDataSize);

[[gnu::tls_model(
    "initial-exec")]] constinit thread_local GuestThread* own_thread = nullptr;

// The process that has this memory. 0 in a child that has a copy of it, until
// that asks.
std::atomic<uint32_t>* memory_owner = nullptr;

}  // namespace

GuestThread* GuestThread::Own() { return own_thread; }

GuestThread* GuestThread::Of(const stack_t& alternate_stack) {
  AlternateStack* stack = AlternateStack::DescribedBy(alternate_stack);
  return stack != nullptr ? &In(*stack) : nullptr;
}

GuestThread& GuestThread::In(AlternateStack& stack) {
  return *static_cast<GuestThread*>(stack.user_data());
}

void AdoptThread(AlternateStack& stack) {
  const int saved_errno = errno;
  // A sanitizer's start routine may have run first.
  if (const stack_t present = PresentSignalStack();
      (present.ss_flags & SS_DISABLE) == 0 &&
      GuestThread::Of(present) == nullptr)
    GuestThread::In(stack).programs_stack = present;
  if (stack.Install(AlternateStack::Lifetime::kUntilThreadEnds) == 0) {
    own_thread = &GuestThread::In(stack);
    UnblockFaults();
  }
  if (duties.records) profile::AddCallingThread();
  errno = saved_errno;
}

// It is free whenever the thread is not on it.
void CallOnAlternateStack(void (*function)(void*), void* argument) {
  AlternateStack* const own =
      duties.any() ? AlternateStack::OfCallingThread() : nullptr;
  if (own == nullptr) return function(argument);
  const stack_t stack = own->description();
  if (AddressRange::Sized(reinterpret_cast<uint64_t>(stack.ss_sp),
                          stack.ss_size)
          .Contains(reinterpret_cast<uint64_t>(&stack)))
    return function(argument);
  // A handler of the program's might switch away, and leave our frames to the
  // next signal.
  const SignalMask mask = SetMask(~MaskOf(SIGSYS));
  cpu::UnspoolCallOnStack(function, argument, own);
  SetMask(mask);
}

void StandDown() {
  RevealMask();
  duties.reports_crashes = false;
  duties.records = false;
  duties.records_heap = false;
  RestoreProgramsActions();
  if (const GuestThread* thread = GuestThread::Of(PresentSignalStack())) {
    stack_t programs = thread->programs_stack;
    programs.ss_flags = programs.ss_size == 0 ? SS_DISABLE : 0;
    Syscall(SYS_sigaltstack, &programs, nullptr);
  }
}

bool IsBorrowingMemory() {
  const uint32_t self = ProcessId();
  uint32_t owner = 0;
  return !memory_owner->compare_exchange_strong(owner, self) && owner != self;
}

bool ClaimMemory() {
  memory_owner = MapWipedOnFork<std::atomic<uint32_t>>();
  if (memory_owner == nullptr) return false;
  const auto claim = [] { *memory_owner = ProcessId(); };
  claim();
  return pthread_atfork(nullptr, nullptr, claim) == 0;
}

}  // namespace unspool::preload
