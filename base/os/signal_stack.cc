#include "base/os/signal_stack.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <optional>
#include <utility>

#include "base/address_range.h"
#include "base/auxv.h"
#include "base/os/thread_key.h"
#include "base/syscall.h"

namespace unspool {
namespace {

// A multiple of any page size, and more than a frame is likely to jump.
constexpr size_t kStackGuardSize = 64 << 10;

// The header holds the AlternateStack object. It also gives the stack an
// unusual size, by which DescribedBy recognises it.
constexpr size_t kAlternateHeaderSize = 7 * 64;
static_assert(sizeof(AlternateStack) <= kAlternateHeaderSize);

// Our handlers soon move to stacks of their own, but the earlier ones that they
// call may expect the room of an ordinary stack.
size_t AlternateStackSize() {
  return AlignUp(SignalFrameSize() + kAlternateHeaderSize + (256 << 10),
                 64 << 10) -
         kAlternateHeaderSize;
}

// Readers take the whole list at once, so an entry cannot be reused under one.
// All access is sequentially consistent.
std::atomic<AlternateStack*> retired_stacks = nullptr;

constinit ThreadKey stack_key;

}  // namespace

std::span<char> MapStack(size_t size) {
  auto* start = static_cast<char*>(
      MapPages(kStackGuardSize + size, MAP_STACK | MAP_NORESERVE));
  if (start == nullptr) return {};
  Syscall(SYS_mprotect, start, kStackGuardSize, PROT_NONE);
  return {start + kStackGuardSize, size};
}

void UnmapStack(std::span<char> stack) {
  if (!stack.empty())
    Syscall(SYS_munmap, stack.data() - kStackGuardSize,
            kStackGuardSize + stack.size());
}

size_t SignalFrameSize() {
  // AT_MINSIGSTKSZ. Kernels without it know no CPU that needs more than this.
  constexpr uint64_t kMinSignalStackSize = 51;
  constexpr uint64_t kOldLimit = 5120;
  return std::max(AuxiliaryValue(kMinSignalStackSize), kOldLimit);
}

bool IsLargeEnough(const stack_t& stack) {
  return (stack.ss_flags & SS_DISABLE) == 0 &&
         stack.ss_size >= 2 * SignalFrameSize() + (8 << 10);
}

stack_t PresentSignalStack() {
  stack_t present = {nullptr, SS_DISABLE, 0};
  Syscall(SYS_sigaltstack, nullptr, &present);
  return present;
}

AlternateStack* AlternateStack::Map() {
  UnmapThoseOfEndedThreads();
  const size_t size = AlternateStackSize();
  const std::span<char> mapped = MapStack(size + kAlternateHeaderSize);
  return mapped.empty() ? nullptr : DescribedBy({mapped.data(), 0, size});
}

AlternateStack* AlternateStack::DescribedBy(const stack_t& description) {
  const uint64_t end =
      reinterpret_cast<uint64_t>(description.ss_sp) + description.ss_size;
  return description.ss_size == AlternateStackSize() &&
                 (end + kAlternateHeaderSize) % cpu::kMinPageSize == 0
             ? reinterpret_cast<AlternateStack*>(end)
             : nullptr;
}

AlternateStack* AlternateStack::OfCallingThread() {
  return static_cast<AlternateStack*>(stack_key.Get());
}

stack_t AlternateStack::description() {
  const size_t size = AlternateStackSize();
  return {reinterpret_cast<char*>(this) - size, 0, size};
}

int AlternateStack::Install(Lifetime lifetime) {
  if (!stack_key.Make([](void* stack) {
        static_cast<AlternateStack*>(stack)->OnThreadExit();
      }))
    return EAGAIN;
  lifetime_ = lifetime;
  if (const int error = stack_key.Set(this)) return error;
  const stack_t ours = description();
  return -Syscall(SYS_sigaltstack, &ours, nullptr);
}

void AlternateStack::OnThreadExit() {
  // Rounds of pthread key destructors. Sanitizers drop their state for a thread
  // in the fourth and last round.
  constexpr int kRounds = 3;
  if (lifetime_ == Lifetime::kUntilThreadEnds) return Retire(ThreadId());
  if (++destructor_rounds_ < kRounds) return void(stack_key.Set(this));
  const stack_t none = {nullptr, SS_DISABLE, 0};
  // That fails if the thread exits from a handler that is running there.
  if (DescribedBy(PresentSignalStack()) == this &&
      Syscall(SYS_sigaltstack, &none, nullptr) != 0)
    return Retire(ThreadId());
  Unmap();
}

void AlternateStack::Unmap() {
  const stack_t stack = description();
  UnmapStack(
      {static_cast<char*>(stack.ss_sp), stack.ss_size + kAlternateHeaderSize});
}

void AlternateStack::AddToRetired() {
  // After so many lost races the stack is leaked.
  constexpr int kMaxAttempts = 1000;
  next_retired_ = retired_stacks.load();
  for (int i = 0; i < kMaxAttempts &&
                  !retired_stacks.compare_exchange_strong(next_retired_, this);
       ++i) {
  }
}

void AlternateStack::Retire(uint32_t thread) {
  UnmapThoseOfEndedThreads();
  thread_ = thread;
  AddToRetired();
}

void AlternateStack::UnmapThoseOfEndedThreads() {
  AlternateStack* next = retired_stacks.exchange(nullptr);
  if (next == nullptr) return;
  // A thread that forks as it exits has another ID in the child.
  const AlternateStack* in_use = DescribedBy(PresentSignalStack());
  const uint32_t process = ProcessId();
  while (next != nullptr) {
    AlternateStack* stack = std::exchange(next, next->next_retired_);
    if (stack != in_use &&
        Syscall(SYS_tgkill, process, stack->thread_, 0) == -ESRCH) {
      stack->Unmap();
    } else {
      stack->AddToRetired();
    }
  }
}

}  // namespace unspool
