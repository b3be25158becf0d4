// The table of functions that every Go program keeps, stripped or not, for its
// own tracebacks. Reads those of Go 1.18 and later. Signal-safe. Every read is
// checked.
#ifndef UNSPOOL_UNWIND_RUNTIMES_GO_TABLE_H_
#define UNSPOOL_UNWIND_RUNTIMES_GO_TABLE_H_

#include <cstdint>
#include <optional>

#include "base/memory/byte_source.h"
#include "unwind/module.h"

namespace unspool::go {

// The most changes of frame size that are read for one function. Each takes at
// least two bytes.
inline constexpr int kMaxSizeChanges = 1 << 14;

// What a function does with the stack.
enum class Role : uint8_t {
  kOrdinary,
  // The outermost of a goroutine, or of a thread's scheduler.
  kRoot,
  // A signal handler faked a call to it from the interrupted code.
  kInjected,
  // It moves sp to another stack, in a way that the table does not follow.
  kSwitchesStack,
  // The same, to call C. The old stack may move meanwhile.
  kCallsC,
  // The same, for good: the old stack may be running on another thread.
  kAbandonsStack,
};

struct Frame {
  // Without the return address.
  uint64_t size;
  Role role;
  uint64_t function_start;
};

// Empty if the address is in no Go function, or the table is damaged.
std::optional<Frame> FindFrame(ByteSource& module, GoSections sections,
                               uint64_t address);

}  // namespace unspool::go

#endif  // UNSPOOL_UNWIND_RUNTIMES_GO_TABLE_H_
