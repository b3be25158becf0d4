// The stack and the memory that a report is made with. Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_WORKSPACE_H_
#define UNSPOOL_CRASH_HANDLER_WORKSPACE_H_

#include <cstddef>
#include <span>

#include "base/os/call_on_stack.h"

namespace unspool::crash {

// None of it is touched, and so none is resident, until a report is made.
class Workspace {
 public:
  // Returns false if memory is short.
  bool Map();
  void Unmap();
  bool is_mapped() const { return !all_.empty(); }

  // Runs body() on a stack that is large enough for the demangler.
  template <typename Body>
  void Run(Body body) const {
    cpu::UnspoolCallOnStack([](void* self) { (*static_cast<Body*>(self))(); },
                            &body, all_.data() + kStackSize);
  }

  // For the signals that come during Run.
  std::span<char> signal_stack() const {
    return all_.subspan(kStackSize, kSignalStackSize);
  }

  // Enough for a million frames if the process can still map memory, and for
  // thousands if not.
  std::span<char> MapMemory();
  void UnmapMemory();

 private:
  static constexpr size_t kStackSize = 1 << 20;
  static constexpr size_t kSignalStackSize = 128 << 10;
  static constexpr size_t kReserveSize = 768 << 10;

  std::span<char> all_;
  std::span<char> plenty_;
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_WORKSPACE_H_
