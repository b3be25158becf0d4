// From Zydis's registers to DWARF numbers. Signal-safe.
#ifndef UNSPOOL_ANALYSIS_X86_64_ZYDIS_REGISTERS_H_
#define UNSPOOL_ANALYSIS_X86_64_ZYDIS_REGISTERS_H_

#include <Zydis/Zydis.h>

#include "analysis/x86_64/instruction.h"

namespace unspool::cpu {

// The general register that `name` is all or part of.
inline uint8_t GeneralRegister(ZydisRegister name) {
  static constexpr uint8_t kByEncoding[] = {kRax, kRcx, kRdx, kRbx, kRsp, kRbp,
                                            kRsi, kRdi, kR8,  kR9,  kR10, kR11,
                                            kR12, kR13, kR14, kR15};
  if (name < ZYDIS_REGISTER_AL || name > ZYDIS_REGISTER_R15) return kNoRegister;
  if (name >= ZYDIS_REGISTER_AX) {
    return kByEncoding[(name - ZYDIS_REGISTER_AX) % kGeneralRegisterCount];
  }
  return kByEncoding[name - (name < ZYDIS_REGISTER_AH ? ZYDIS_REGISTER_AL
                                                      : ZYDIS_REGISTER_AH)];
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_ANALYSIS_X86_64_ZYDIS_REGISTERS_H_
