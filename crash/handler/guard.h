// Lets a crash report go on after one of its own steps has faulted or hung.
// Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_GUARD_H_
#define UNSPOOL_CRASH_HANDLER_GUARD_H_

#include <cstdint>
#include <span>

namespace unspool::crash {

// There is one, on the thread that reports. It takes over SIGALRM and the
// thread's alternate stack for good, so it is only for a dying process.
class Guard {
 public:
  // Call it on the workspace's stack.
  explicit Guard(std::span<char> signal_stack);

  // Returns false if step() had to be abandoned.
  template <typename Step>
  bool Run(int64_t limit_ms, Step step) {
    return Run(
        limit_ms, [](void* self) { (*static_cast<Step*>(self))(); }, &step);
  }

  // For the handler of a fault on this thread. Returns if no step is running.
  static void AbandonStep();

 private:
  bool Run(int64_t limit_ms, void (*step)(void*), void* argument);
  void SetTimer(int64_t milliseconds) const;

  // -1 if there is none.
  int timer_ = -1;
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_GUARD_H_
