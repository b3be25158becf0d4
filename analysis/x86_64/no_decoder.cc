#include "analysis/disassembly.h"
#include "analysis/x86_64/instruction.h"

namespace unspool::cpu {

// Weak, so that one build of the core serves programs with and without Zydis.
[[gnu::weak]] Instruction Decode(ByteSource& /*code*/, uint64_t /*address*/) {
  return {};
}

}  // namespace unspool::cpu

namespace unspool::cfi {

[[gnu::weak]] std::optional<Disassembly> Disassemble(std::string_view /*bytes*/,
                                                     uint64_t /*address*/) {
  return std::nullopt;
}

}  // namespace unspool::cfi
