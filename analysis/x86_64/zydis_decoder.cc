#include <Zydis/Decoder.h>

#include <algorithm>

#include "analysis/x86_64/instruction.h"
#include "analysis/x86_64/zydis_registers.h"
#include "base/address_range.h"

namespace unspool::cpu {
namespace {

// Each takes 80 bytes of stack. Beyond these, an instruction writes only
// the registers that its opcode implies.
constexpr uint8_t kMaxOperands = 4;
constexpr uint16_t kImplicitRegisters =
    1 << kRax | 1 << kRdx | 1 << kRcx | 1 << kRsi | 1 << kRdi;

Operand Convert(const ZydisDecodedOperand& operand, uint64_t next) {
  Operand result = {.size = static_cast<uint8_t>(operand.size / 8)};
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    result.base = GeneralRegister(operand.reg.value);
    if (result.base != kNoRegister) result.kind = Operand::Kind::kRegister;
  } else if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    result.kind = Operand::Kind::kConstant;
    result.value = operand.imm.value.u + (operand.imm.is_relative ? next : 0);
  } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
             operand.mem.type != ZYDIS_MEMOP_TYPE_VSIB &&
             operand.mem.segment != ZYDIS_REGISTER_FS &&
             operand.mem.segment != ZYDIS_REGISTER_GS) {
    result.kind = Operand::Kind::kMemory;
    result.base = GeneralRegister(operand.mem.base);
    result.index = GeneralRegister(operand.mem.index);
    result.scale = operand.mem.scale;
    result.value = operand.mem.disp.value;
    if (operand.mem.base == ZYDIS_REGISTER_RIP) result.value += next;
  }
  return result;
}

Operation OperationOnWords(ZydisMnemonic mnemonic) {
  switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
      return Operation::kMove;
    case ZYDIS_MNEMONIC_MOVSXD:
      return Operation::kMoveSignExtended;
    case ZYDIS_MNEMONIC_LEA:
      return Operation::kLoadAddress;
    case ZYDIS_MNEMONIC_ADD:
      return Operation::kAdd;
    case ZYDIS_MNEMONIC_SUB:
      return Operation::kSubtract;
    case ZYDIS_MNEMONIC_XCHG:
      return Operation::kExchange;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
      return Operation::kPush;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
      return Operation::kPop;
    case ZYDIS_MNEMONIC_LEAVE:
      return Operation::kLeave;
    default:
      return Operation::kOther;
  }
}

Operation OperationOf(const ZydisDecodedInstruction& decoded) {
  if ((decoded.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) != 0 ||
      decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
      decoded.meta.category == ZYDIS_CATEGORY_INTERRUPT ||
      decoded.meta.category == ZYDIS_CATEGORY_IO ||
      decoded.meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
      // Zeroed memory decodes as `add [rax], al`.
      (decoded.opcode == 0 && decoded.length == 2 &&
       decoded.mnemonic == ZYDIS_MNEMONIC_ADD && decoded.raw.modrm.mod == 0 &&
       decoded.raw.modrm.reg == 0 && decoded.raw.modrm.rm == 0)) {
    return Operation::kStop;
  }
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
      return Operation::kStop;
    case ZYDIS_MNEMONIC_NOP:
      return Operation::kNop;
    case ZYDIS_MNEMONIC_CALL:
      return Operation::kCall;
    case ZYDIS_MNEMONIC_JMP:
      return Operation::kJump;
    case ZYDIS_MNEMONIC_RET:
      return Operation::kReturn;
    case ZYDIS_MNEMONIC_SYSCALL:
      return Operation::kSystemCall;
    default:
      break;
  }
  if (decoded.meta.category == ZYDIS_CATEGORY_COND_BR &&
      decoded.raw.imm[0].is_relative) {
    return Operation::kBranch;
  }
  return decoded.operand_width == 64 && decoded.address_width == 64
             ? OperationOnWords(decoded.mnemonic)
             : Operation::kOther;
}

// Not inlined, so that the operands are off the stack while Zydis decodes.
[[gnu::noinline]] Instruction Summarise(const ZydisDecoder& decoder,
                                        const ZydisDecoderContext& context,
                                        const ZydisDecodedInstruction& decoded,
                                        uint64_t next) {
  Instruction result;
  ZydisDecodedOperand operands[kMaxOperands];
  const uint8_t count = std::min(decoded.operand_count, kMaxOperands);
  if (count > 0 && ZYAN_FAILED(ZydisDecoderDecodeOperands(
                       &decoder, &context, &decoded, operands, count))) {
    return result;
  }
  result.next = next;
  result.operation = OperationOf(decoded);
  if (decoded.operand_count_visible > 0) {
    result.first = Convert(operands[0], next);
  }
  if (decoded.operand_count_visible > 1) {
    result.second = Convert(operands[1], next);
  }
  for (int i = 0; i < count; ++i) {
    if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
        (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) {
      continue;
    }
    const uint8_t number = GeneralRegister(operands[i].reg.value);
    if (number != kNoRegister) result.written_registers |= 1 << number;
  }
  if (decoded.operand_count >
      std::max(decoded.operand_count_visible, kMaxOperands)) {
    result.written_registers |= kImplicitRegisters;
  }

  if (result.operation != Operation::kOther) return result;
  if (decoded.mnemonic == ZYDIS_MNEMONIC_MOV && result.first.size == 4 &&
      result.first.kind == Operand::Kind::kRegister &&
      result.second.kind == Operand::Kind::kConstant) {
    result.operation = Operation::kMove;
    result.second.value = static_cast<uint32_t>(result.second.value);
  } else if (decoded.operand_count_visible > 0 &&
             (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) {
    result.first = {};
  }
  return result;
}

// A newer Zydis decodes these, but their operands are not in the usual places.
// They have a REX2 prefix, or are in EVEX's map 4.
bool IsOfApx(const ZydisDecodedInstruction& decoded) {
  return decoded.encoding > ZYDIS_INSTRUCTION_ENCODING_MVEX ||
         (decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX &&
          decoded.opcode_map == ZYDIS_OPCODE_MAP_MAP4);
}

// Takes no more than the instruction needs from beyond a block of `code`: that
// costs system calls, and the next page may be missing.
bool DecodeAt(ByteSource& code, uint64_t address, const ZydisDecoder& decoder,
              ZydisDecoderContext* context, ZydisDecodedInstruction* decoded) {
  if (!code.range().Contains(address)) return false;
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  const size_t most =
      std::min<uint64_t>(sizeof bytes, code.range().end - address);
  for (size_t size = 0; size < most;) {
    const size_t piece = std::min<size_t>(
        most - size,
        ByteSource::kChunkSize - (address + size) % ByteSource::kChunkSize);
    if (!code.Read(address + size, bytes + size, piece)) return false;
    size += piece;
    const ZyanStatus status =
        ZydisDecoderDecodeInstruction(&decoder, context, bytes, size, decoded);
    if (status != ZYDIS_STATUS_NO_MORE_DATA) return ZYAN_SUCCESS(status);
  }
  return false;
}

}  // namespace

Instruction Decode(ByteSource& code, uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderContext context;
  ZydisDecodedInstruction decoded;
  if (!DecodeAt(code, address, decoder, &context, &decoded) || IsOfApx(decoded))
    return {};
  return Summarise(decoder, context, decoded, address + decoded.length);
}

}  // namespace unspool::cpu
