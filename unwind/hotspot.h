// HotSpot's code cache, read through the table of fields that libjvm exports
// for debuggers. Signal-safe. Every read is checked.
#ifndef UNSPOOL_UNWIND_HOTSPOT_H_
#define UNSPOOL_UNWIND_HOTSPOT_H_

#include <cstdint>
#include <optional>

#include "elf/image.h"

namespace unspool::hotspot {

// Takes note of a module if it is a JVM that has its code cache and
// interpreter.
void Examine(const elf::Image& image, uint64_t bias);

bool IsFound();
bool IsInCodeCache(uint64_t address);
bool IsInInterpreter(uint64_t address);

struct Code {
  enum class Kind : uint8_t { kInterpreter, kFixedFrame, kStubRoutine };

  Kind kind;
  // These are for kFixedFrame. The size includes the return address.
  uint64_t frame_size = 0;
  // Before it, the frame is being built.
  uint64_t frame_is_built_at = 0;
};

// Empty outside the code cache, and for code of no known shape.
std::optional<Code> CodeAt(uint64_t address);

}  // namespace unspool::hotspot

#endif  // UNSPOOL_UNWIND_HOTSPOT_H_
