#include "analysis/x86_64/call_site.h"

namespace unspool::cpu {
namespace {

constexpr uint8_t kCallRelative = 0xe8;
constexpr uint8_t kGroup5 = 0xff;
constexpr uint8_t kCallThroughRip = 0x15;
constexpr uint8_t kPushThroughRip = 0x35;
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

// What the 32-bit displacement that ends at `end` refers to.
uint64_t RelativeTarget(ByteSource& code, uint64_t end) {
  int32_t displacement = 0;
  return code.Read(end - 4, &displacement) ? end + displacement : 0;
}

}  // namespace

bool HasBytesAt(ByteSource& code, uint64_t address,
                std::initializer_list<uint8_t> expected) {
  for (const uint8_t expected_byte : expected) {
    uint8_t byte = 0;
    if (!code.Read(address++, &byte) || byte != expected_byte) return false;
  }
  return true;
}

std::optional<Operand> CallBefore(ByteSource& code, uint64_t address) {
  std::optional<Operand> call;
  for (uint64_t length = 2; length <= kMaxCallLength; ++length) {
    uint8_t bytes[3] = {};
    if (!code.Read(address - length, bytes, length == 2 ? 2 : 3)) break;
    if (length == 5 && bytes[0] == kCallRelative) {
      // The byte may also belong to an instruction before an indirect call.
      const uint64_t target = RelativeTarget(code, address);
      if (call && !code.Read(target, &bytes[0])) break;
      return Operand{target, Operand::Kind::kConstant};
    }
    if (bytes[0] == kGroup5 &&
        IndirectCallLength(bytes[1], bytes[2]) == length) {
      if (bytes[1] == kCallThroughRip) {
        return Operand{RelativeTarget(code, address), Operand::Kind::kMemory};
      }
      call.emplace();
    }
  }
  return call;
}

bool EntersLazyBinder(ByteSource& code, uint64_t address,
                      const Instruction& jump) {
  return jump.first.is_fixed_memory() &&
         HasBytesAt(code, address - 6, {kGroup5, kPushThroughRip}) &&
         RelativeTarget(code, address) + 8 == jump.first.value;
}

}  // namespace unspool::cpu
