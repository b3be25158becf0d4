#include "analysis/disassembly.h"

#include <algorithm>
#include <cstring>

#include "base/text/digits.h"

namespace unspool::cfi {

std::optional<Disassembly> Disassemble(std::string_view bytes,
                                       uint64_t /*address*/) {
  uint32_t word = 0;
  if (bytes.size() < sizeof word) return std::nullopt;
  std::memcpy(&word, bytes.data(), sizeof word);
  Disassembly result = {.size = sizeof word, .text = ".inst 0x"};
  std::ranges::copy(Digits(word, 16, 8).view(), result.text + 8);
  // brk #1000 and brk #1, which GCC and Clang emit for __builtin_trap.
  if (word == 0xd4207d00 || word == 0xd4200020)
    result.kind = Disassembly::Kind::kTrap;
  return result;
}

}  // namespace unspool::cfi
