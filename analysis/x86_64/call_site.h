// Recognises calls and stubs by their bytes, with no decoder. Signal-safe.
#ifndef UNSPOOL_ANALYSIS_X86_64_CALL_SITE_H_
#define UNSPOOL_ANALYSIS_X86_64_CALL_SITE_H_

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "analysis/x86_64/instruction.h"
#include "base/memory/byte_source.h"

namespace unspool::cpu {

bool HasBytesAt(ByteSource& code, uint64_t address,
                std::initializer_list<uint8_t> expected);

inline bool IsEndbr64(ByteSource& code, uint64_t address) {
  return HasBytesAt(code, address, {0xf3, 0x0f, 0x1e, 0xfa});
}

// The operand of a call that can end at `address`: a constant, fixed memory, or
// kOther for one that depends on registers. Empty if no call can end there.
std::optional<Operand> CallBefore(ByteSource& code, uint64_t address);

// Whether `jump`, at `address`, is the one in the head of a PLT that enters the
// lazy binder, with two words pushed for it.
bool EntersLazyBinder(ByteSource& code, uint64_t address,
                      const Instruction& jump);

// `cmp rsp, r11; jne`, which ends the loop that touches each page of a large
// frame. It is the one loop in compiled code that moves sp.
inline bool EndsStackProbe(ByteSource& code, uint64_t address,
                           const Instruction& branch) {
  return branch.first.value < address &&
         HasBytesAt(code, address - 3, {0x4c, 0x39, 0xdc, 0x75});
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_ANALYSIS_X86_64_CALL_SITE_H_
