// One stack with a frame of each kind that takes another path in the unwinder.
#ifndef UNSPOOL_TESTS_FAULTS_SCENE_H_
#define UNSPOOL_TESTS_FAULTS_SCENE_H_

#include <unspool/jit.h>

#include <functional>

#include "tests/jitreg/generated_code.h"
#include "tests/support/library.h"
#include "tests/support/trace.h"

namespace unspool::test {

class Scene {
 public:
  // Makes no capture, so the library stays cold.
  explicit Scene(const std::string& fixture = "gcc_O2_nofp.so");
  Scene(const Scene&) = delete;
  Scene& operator=(const Scene&) = delete;
  ~Scene();

  // Calls `body` below a library's frame that needs full CFI, and a registered
  // JIT frame.
  void Enter(const std::function<void()>& body) const;

  // For `body` to call: whether the trace has the frames that libgcc saw on
  // either side of those two.
  static bool IsRight(const FullTrace& trace);

  // Enters and captures, also from a signal handler and of a parked fiber.
  bool TracesAreRight() const;

  // Registers the JIT frame anew.
  unspool_jit_status Replace() const;

 private:
  Library library_;
  CodeHeap heap_{4096};
  GeneratedLink link_{heap_.at(0), UNSPOOL_JIT_UNWIND_EH_FRAME, 32};
  unspool_jit_handle handle_ = 0;
};

// Inlined, so that the trace starts in the caller.
[[gnu::always_inline]] inline FullTrace TraceFromHere() {
  FullTrace trace;
  trace.result = unspool_capture(trace.buffer.data(), kMaxFrames, 0, 0);
  return trace;
}

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_FAULTS_SCENE_H_
