// The plan of a crafted binary and its stack. Any bytes are one, and it is a
// list of parts so that mutations can add, drop and change whole parts.
#ifndef UNSPOOL_FUZZ_BINARY_BLUEPRINT_H_
#define UNSPOOL_FUZZ_BINARY_BLUEPRINT_H_

#include <cstdint>
#include <vector>

#include "fuzz/harness.h"

namespace unspool::fuzz {

using Bytes = std::vector<uint8_t>;

struct Part {
  // The comments give the bytes. Those that are missing are 0.
  enum Kind : uint8_t {
    kFunction,  // FunctionFlags, the code's size, the code, CFI instructions
    kFrame,     // a function, an offset in it, the size of its variable part
    kWord,      // a register or a slot (2), what to point to, an offset (2)
    kCie,       // what follows the ID in the CIE of kOwnCie
    kDamage,    // a section, an offset (2), the new byte
    kLinking,   // 1 for no .eh_frame_hdr, 2 for one with no table
    kKindCount,
  };

  enum FunctionFlags : uint8_t {
    kNoCfi = 1,
    kInDebugFrame = 2,
    kSignalFrame = 4,
    kOwnCie = 8,
    kOverlapsNext = 16,
    kEmptyFde = 32,
  };

  static constexpr size_t kMaxSize = 255;

  uint8_t Byte(size_t index) const {
    return index < bytes.size() ? bytes[index] : 0;
  }
  uint16_t Pair(size_t index) const {
    return Byte(index) | Byte(index + 1) << 8;
  }

  Input code() const {
    return Rest(2).first(std::min<size_t>(Byte(1), Rest(2).size()));
  }
  Input cfi() const { return Rest(2 + code().size()); }
  Input Rest(size_t index) const {
    return Input(bytes).subspan(std::min(index, bytes.size()));
  }

  Kind kind;
  Bytes bytes = {};
};

using Blueprint = std::vector<Part>;

// Each part is stored as its kind, its size and its bytes.
inline Blueprint ReadBlueprint(Input input) {
  Blueprint parts;
  while (input.size() >= 2) {
    const Input bytes =
        input.subspan(2, std::min<size_t>(input[1], input.size() - 2));
    parts.push_back({static_cast<Part::Kind>(input[0] % Part::kKindCount),
                     {bytes.begin(), bytes.end()}});
    input = input.subspan(2 + bytes.size());
  }
  return parts;
}

// Leaves out the parts that do not fit, and returns the size.
inline size_t WriteBlueprint(const Blueprint& parts, std::span<uint8_t> out) {
  size_t size = 0;
  for (const Part& part : parts) {
    if (part.bytes.size() > Part::kMaxSize ||
        size + 2 + part.bytes.size() > out.size())
      continue;
    out[size++] = part.kind;
    out[size++] = part.bytes.size();
    for (const uint8_t byte : part.bytes) out[size++] = byte;
  }
  return size;
}

}  // namespace unspool::fuzz

#endif  // UNSPOOL_FUZZ_BINARY_BLUEPRINT_H_
