#include "unwind/return_address.h"

#include "unwind/code_reader.h"
#include "unwind/cpu.h"
#include "unwind/jit_rules.h"
#include "unwind/known_modules.h"
#include "unwind/module_rules.h"
#include "unwind/runtimes.h"

namespace unspool {
namespace {

// As FindRule, less the rule: there is no stack left to interpret CFI.
FoundRule Locate(uint64_t return_address) {
  const CodeAddress code = {return_address, PcKind::kReturnAddress};
  FoundRule found;
  FindJitRule(code, &found);
  Module module;
  if (!found.is_known_code() &&
      FindModule(code.lookup_address(), Pinned::kNo, &module)) {
    found.is_known_data = !module.code.Contains(code.lookup_address());
    found.code = module.code;
    found.code_is_readable = module.code_is_readable && module.permanent;
  }
  return found;
}

std::optional<ReturnSite> ReadSite(uint64_t word, const FoundRule& found) {
  if (IsPlantedReturnAddress(word)) return ReturnSite{};
  CodeReader code(found);
  if (const auto callee = cpu::CalleeBefore(code.bytes(), word)) {
    return ReturnSite{*callee};
  }
  if (cpu::IsSignalReturn(code.bytes(), {word, PcKind::kReturnAddress}) ||
      cpu::IsBoostFiberExit(code.bytes(), word)) {
    return ReturnSite{};
  }
  return std::nullopt;
}

}  // namespace

bool IsReturnAddressInAnonymousCode(uint64_t pc) {
  return ReadSite(pc, {}).has_value();
}

std::optional<ReturnSite> AsReturnAddress(uint64_t word, AddressRange stack) {
  if (word < cpu::kMinPageSize || static_cast<int64_t>(word) < 0 ||
      stack.Contains(word)) {
    return std::nullopt;
  }
  if (IsFiberRoot(word)) return ReturnSite{};
  const FoundRule found = Locate(word);
  return found.is_known_data ? std::nullopt : ReadSite(word, found);
}

}  // namespace unspool
