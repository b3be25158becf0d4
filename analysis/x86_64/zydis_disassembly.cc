#include <Zydis/Zydis.h>

#include "analysis/disassembly.h"
#include "analysis/x86_64/zydis_registers.h"

namespace unspool::cfi {
namespace {

std::optional<uint8_t> NumberOf(ZydisRegister name) {
  const uint8_t number = cpu::GeneralRegister(name);
  return number == cpu::kNoRegister ? std::nullopt : std::optional(number);
}

Disassembly::Kind KindOf(const ZydisDecodedInstruction& decoded) {
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_JMP:
    case ZYDIS_MNEMONIC_RET:
      return Disassembly::Kind::kJump;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
      return Disassembly::Kind::kTrap;
    default:
      return (decoded.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) != 0 ||
                     decoded.meta.category == ZYDIS_CATEGORY_IO
                 ? Disassembly::Kind::kPrivileged
                 : Disassembly::Kind::kOther;
  }
}

// Not a gather, whose addresses are in a vector, nor one relative to gs, whose
// base no context has.
bool HasKnownAddress(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
         operand.mem.type == ZYDIS_MEMOP_TYPE_MEM &&
         operand.mem.segment != ZYDIS_REGISTER_GS;
}

MemoryOperand Convert(const ZydisDecodedInstruction& decoded,
                      const ZydisDecodedOperand& operand, uint64_t address) {
  MemoryOperand memory = {
      .base = NumberOf(operand.mem.base),
      .index = NumberOf(operand.mem.index),
      .scale = operand.mem.scale,
      .is_thread_local = operand.mem.segment == ZYDIS_REGISTER_FS,
      .is_write = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0,
      .size = operand.size / 8U,
      .displacement = static_cast<uint64_t>(operand.mem.disp.value),
      .address_mask = UINT64_MAX};
  if (operand.mem.base == ZYDIS_REGISTER_RIP ||
      operand.mem.base == ZYDIS_REGISTER_EIP) {
    memory.displacement += address + decoded.length;
  }
  if (operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
      operand.mem.base == ZYDIS_REGISTER_RSP) {
    // A push moves sp first.
    if (memory.is_write) memory.displacement -= memory.size;
  } else if (decoded.address_width == 32) {
    memory.address_mask = UINT32_MAX;
  }
  return memory;
}

void Format(const ZydisDecodedInstruction& decoded,
            const ZydisDecodedOperand* operands, uint64_t address,
            std::span<char> text) {
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  for (const ZydisFormatterProperty off :
       {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
        ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
        ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
    ZydisFormatterSetProperty(&formatter, off, 0);
  }
  if (ZYAN_FAILED(ZydisFormatterFormatInstruction(
          &formatter, &decoded, operands, decoded.operand_count_visible,
          text.data(), text.size(), address, nullptr))) {
    text[0] = '\0';
  }
}

}  // namespace

std::optional<Disassembly> Disassemble(std::string_view bytes,
                                       uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  if (bytes.empty() ||
      ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(),
                                         &decoded, operands))) {
    return std::nullopt;
  }
  Disassembly result = {.kind = KindOf(decoded), .size = decoded.length};
  Format(decoded, operands, address, result.text);
  if (result.kind == Disassembly::Kind::kJump &&
      operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER) {
    result.target_register = NumberOf(operands[0].reg.value);
  }
  if (decoded.mnemonic == ZYDIS_MNEMONIC_NOP) return result;
  for (const ZydisDecodedOperand& operand :
       std::span(operands, decoded.operand_count)) {
    if (HasKnownAddress(operand) &&
        result.operand_count < result.operands.size()) {
      result.operands[result.operand_count++] =
          Convert(decoded, operand, address);
    }
  }
  return result;
}

}  // namespace unspool::cfi
