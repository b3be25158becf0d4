#include "unwind/x86_64/calls.h"

#include "base/byte_source.h"
#include "base/checked_memory.h"

namespace unspool::cpu {
namespace {

constexpr uint8_t kCallRelative = 0xe8;
constexpr uint8_t kGroup5 = 0xff;
constexpr uint64_t kMaxCallLength = 7;

// Of FF /2, without prefixes. 0 if the ModRM byte selects another operation.
uint64_t IndirectCallLength(uint8_t modrm, uint8_t sib) {
  const int mod = modrm >> 6;
  const int rm = modrm & 7;
  if ((modrm >> 3 & 7) != 2) return 0;
  if (mod == 3) return 2;
  const bool has_sib = rm == 4;
  const bool has_no_base = mod == 0 && (has_sib ? sib & 7 : rm) == 5;
  const int displacement_size = mod == 2 || has_no_base ? 4 : mod;
  return 2 + (has_sib ? 1 : 0) + displacement_size;
}

}  // namespace

bool FollowsCall(uint64_t address) {
  ByteSource code({address - kMaxCallLength, address}, CheckedCopier());
  for (uint64_t length = 2; length <= kMaxCallLength; ++length) {
    uint8_t bytes[3] = {};
    if (!code.Read(address - length, bytes, length == 2 ? 2 : 3)) return false;
    if ((bytes[0] == kCallRelative && length == 5) ||
        (bytes[0] == kGroup5 &&
         IndirectCallLength(bytes[1], bytes[2]) == length)) {
      return true;
    }
  }
  return false;
}

bool UndoCall(const cfi::Registers& callee, StackMemory& memory,
              cfi::Registers* caller) {
  // A return leaves its target just below sp. A zero there proves nothing.
  uint64_t word = 0;
  if (callee.pc() != 0 && memory.ReadWord(callee.sp() - 8, &word) &&
      word == callee.pc()) {
    return false;
  }
  if (!memory.ReadWord(callee.sp(), &word)) return false;
  *caller = callee;
  caller->Set(kRip, word);
  caller->Set(kRsp, callee.sp() + 8);
  return true;
}

}  // namespace unspool::cpu
