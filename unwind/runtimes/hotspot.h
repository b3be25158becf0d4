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
  kArrayLength,
  kArrayData,
  kHeapMemory,
  kHeapSegmentMap,
  kHeapSegmentShift,
  kSpaceLow,
  kSpaceHigh,
  kSpaceHighBoundary,
  kBlockIsUsed,
  kBlobName,
  kBlobFrameSize,
  kBlobFrameComplete,
  kInterpreterQueue,
  kQueueBuffer,
  kQueueLimit,
  // A JDK has one of each of these pairs.
  kHeaps,
  kSoleHeap,
  kBlobCodeAddress,
  kBlobCodeOffset,
  kFieldCount,
};

struct Layout {
  struct Heap {
    AddressRange memory;
    uint64_t segment_map = 0;
    uint32_t segment_shift = 0;
    // Where the JVM keeps the ends of what it has committed of the two.
    uint64_t memory_end_field = 0;
    uint64_t segment_map_end_field = 0;
  };

  // An offset, or the address of a static field.
  uint64_t fields[kFieldCount] = {};
  // A bit for each field that the JDK has, and for each that has 16 bits.
  uint32_t present = 0;
  uint32_t narrow = 0;
  Heap heaps[4];
  AddressRange interpreter;
};

// The JVM of one address space, if it has one.
class Jvm {
 public:
  // Takes note of a module if it is a JVM. Returns false if another thread
  // kept it from that.
  bool Examine(MemoryReader reader, const elf::Image& image, uint64_t bias);
  // A JVM is loaded some time before it has its code cache and interpreter.
  void NoteIfStarted(MemoryReader reader);

  // One that lacks a field that is needed.
  bool is_of_unknown_version() const {
    return state_.load(std::memory_order_relaxed) == State::kOfUnknownVersion;
  }
  // Its constructors fill in the table of its fields, and may not have run.
  bool may_be_misread() const {
    const State state = state_.load(std::memory_order_relaxed);
    return state != State::kAbsent && state != State::kFound;
  }
  bool is_found() const {
    return state_.load(std::memory_order_acquire) == State::kFound;
  }
  bool IsInCodeCache(uint64_t address) const;
  // Whether a JVM in this very process has committed that memory for its code
  // cache, which it never gives back.
  bool IsCommittedHere(uint64_t address, size_t size) const;
  bool IsInInterpreter(uint64_t address) const;

  // Empty outside the code cache, and for code of no known shape.
  std::optional<Code> CodeAt(MemoryReader reader, uint64_t address) const;

 private:
  enum class State : uint8_t {
    kAbsent,
    kReading,
    kOfUnknownVersion,
    kLoaded,
    kFound
  };

  bool IsStubRoutine(ByteSource& memory, uint64_t name) const;

  std::atomic<State> state_ = State::kAbsent;
  // Written by whoever moves the state to kReading, and constant from kFound
  // on.
  Layout layout_;
  // The addresses of names that are known to be those of stub routines.
  mutable std::atomic<uint64_t> stub_names_[8] = {};
};

}  // namespace unspool::hotspot

#endif  // UNSPOOL_UNWIND_RUNTIMES_HOTSPOT_H_
