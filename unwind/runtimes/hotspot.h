// HotSpot's code cache, read through the table of fields that libjvm exports
// for debuggers. Signal-safe. Every read is checked.
#ifndef UNSPOOL_UNWIND_RUNTIMES_HOTSPOT_H_
#define UNSPOOL_UNWIND_RUNTIMES_HOTSPOT_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "elf/image.h"

namespace unspool::hotspot {

struct Code {
  enum class Kind : uint8_t { kInterpreter, kFixedFrame, kStubRoutine };

  Kind kind;
  // These are for kFixedFrame. The size includes the return address.
  uint64_t frame_size = 0;
  // Before it, the frame is being built.
  uint64_t frame_is_built_at = 0;
};

enum Field : uint8_t {
  kHeaps,
  kArrayLength,
  kArrayData,
  kHeapMemory,
  kHeapSegmentMap,
  kHeapSegmentShift,
  kSpaceLow,
  kSpaceHighBoundary,
  kBlockIsUsed,
  kBlobName,
  kBlobFrameSize,
  kBlobFrameComplete,
  kBlobCode,
  kInterpreterQueue,
  kQueueBuffer,
  kQueueLimit,
  kFieldCount,
};

struct Layout {
  struct Heap {
    AddressRange memory;
    uint64_t segment_map = 0;
    uint32_t segment_shift = 0;
  };

  // An offset, or the address of a static field.
  uint64_t fields[kFieldCount] = {};
  Heap heaps[4];
  AddressRange interpreter;
};

// The JVM of one address space, if it has one.
class Jvm {
 public:
  // Takes note of a module if it is a JVM that has its code cache and
  // interpreter.
  void Examine(MemoryReader reader, const elf::Image& image, uint64_t bias);

  bool is_found() const {
    return state_.load(std::memory_order_acquire) == State::kFound;
  }
  bool IsInCodeCache(uint64_t address) const;
  bool IsInInterpreter(uint64_t address) const;

  // Empty outside the code cache, and for code of no known shape.
  std::optional<Code> CodeAt(MemoryReader reader, uint64_t address) const;

 private:
  enum class State : uint8_t { kUnknown, kReading, kFound };

  std::atomic<State> state_ = State::kUnknown;
  // Written by whoever moves the state to kReading, and constant from kFound
  // on.
  Layout layout_;
};

}  // namespace unspool::hotspot

#endif  // UNSPOOL_UNWIND_RUNTIMES_HOTSPOT_H_
