// Stacks for signal handlers. Signal-safe, unless a call says otherwise.
#ifndef UNSPOOL_BASE_OS_SIGNAL_STACK_H_
#define UNSPOOL_BASE_OS_SIGNAL_STACK_H_

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <span>

namespace unspool {

// Maps a stack with a guard region below it. Empty if mmap fails.
std::span<char> MapStack(size_t size);
void UnmapStack(std::span<char> stack);

// What a signal's frame can take on this CPU.
size_t SignalFrameSize();

// Whether an alternate stack has room for one of our handlers, and for a second
// signal on top of it.
bool IsLargeEnough(const stack_t& stack);

// The calling thread's alternate stack, as the kernel has it.
stack_t PresentSignalStack();

// An alternate stack of ours. This object lies directly above it, in the same
// mapping.
class AlternateStack {
 public:
  static constexpr size_t kUserDataSize = 256;

  // Null if memory is short.
  static AlternateStack* Map();

  // The one that a signal's context or sigaltstack describes, or null if that
  // is someone else's. It needs no thread-local storage, which a thread of a
  // raw clone may lack.
  static AlternateStack* DescribedBy(const stack_t& description);

  // What Install has given the calling thread, or null.
  static AlternateStack* OfCallingThread();

  stack_t description();

  // Zeroed at first, and aligned for any type.
  void* user_data() { return user_data_; }

  enum class Lifetime : uint8_t {
    // The thread unmaps it after its other destructors.
    kUntilDestructorsEnd,
    // It is retired, and so also serves the exit handlers of a last thread.
    kUntilThreadEnds
  };

  // Makes it the calling thread's. Returns 0 or an errno value. Not
  // signal-safe.
  int Install(Lifetime lifetime);

  // Unmaps it once `thread` has ended, in a later call of this or of Map.
  void Retire(uint32_t thread);

  // For one that no thread has.
  void Unmap();

 private:
  static void UnmapThoseOfEndedThreads();
  void AddToRetired();
  void OnThreadExit();

  alignas(std::max_align_t) char user_data_[kUserDataSize];
  AlternateStack* next_retired_;
  uint32_t thread_;
  Lifetime lifetime_;
  uint8_t destructor_rounds_;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_SIGNAL_STACK_H_
