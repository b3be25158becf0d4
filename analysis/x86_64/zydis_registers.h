// From Zydis's registers to DWARF numbers. Signal-safe.
#ifndef UNSPOOL_ANALYSIS_X86_64_ZYDIS_REGISTERS_H_
#define UNSPOOL_ANALYSIS_X86_64_ZYDIS_REGISTERS_H_

#include <Zydis/Zydis.h>

#include <algorithm>
#include <utility>

#include "analysis/x86_64/instruction.h"

namespace unspool::cpu {

// The general register that `name` is all or part of.
inline uint8_t GeneralRegister(ZydisRegister name) {
  static constexpr uint8_t kByEncoding[] = {kRax, kRcx, kRdx, kRbx, kRsp, kRbp,
                                            kRsi, kRdi, kR8,  kR9,  kR10, kR11,
                                            kR12, kR13, kR14, kR15};
  // A newer Zydis has APX's sixteen more registers after each of these runs.
  static constexpr std::pair<ZydisRegister, ZydisRegister> kRuns[] = {
      {ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_R15},
      {ZYDIS_REGISTER_EAX, ZYDIS_REGISTER_R15D},
      {ZYDIS_REGISTER_AX, ZYDIS_REGISTER_R15W},
      {ZYDIS_REGISTER_AH, ZYDIS_REGISTER_R15B},
      {ZYDIS_REGISTER_AL, ZYDIS_REGISTER_BL}};
  static_assert(std::ranges::all_of(kRuns, [](const auto& run) {
    return run.second - run.first < kGeneralRegisterCount;
  }));
  for (const auto& [first, last] : kRuns) {
    if (name >= first && name <= last) return kByEncoding[name - first];
  }
  return kNoRegister;
}

}  // namespace unspool::cpu

#endif  // UNSPOOL_ANALYSIS_X86_64_ZYDIS_REGISTERS_H_
