#include "cfi/x86_64/instruction.h"

namespace unspool::cpu {

// Weak, so that one build of the core serves programs with and without Zydis.
[[gnu::weak]] Instruction Decode(ByteSource& /*code*/, uint64_t /*address*/) {
  return {};
}

}  // namespace unspool::cpu
