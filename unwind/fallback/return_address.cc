#include "unwind/fallback/return_address.h"

#include "unwind/cpu.h"
#include "unwind/fallback/code_reader.h"
#include "unwind/runtimes/runtimes.h"

namespace unspool {
namespace {

// Like FindRule, but finds only the code's range: too little stack is left to
// interpret CFI. Code that is listed for GDB lies outside modules, and so is
// judged as anonymous code is.
FoundRule LocateCode(AddressSpace& space, uint64_t return_address) {
  const uint64_t address = return_address - 1;
  FoundRule found;
  const auto note = [&](const jitreg::FoundRecord& at) {
    found.code = at.range;
  };
  for (const unspool_jit_source source : jitreg::kSources) {
    if (jitreg::GivesRules(source) && space.ReadRecord(source, address, note))
      return found;
  }
  found.code = {};
  if (Module module; space.FindModule(address, Pinned::kNo, &module)) {
    found.is_known_data = !module.code.Contains(address);
    found.code = module.code;
    found.code_is_readable = module.code_is_readable && module.permanent &&
                             space.ReaderOf(module, Pinned::kNo).in_place();
  }
  return found;
}

std::optional<ReturnSite> ReadSite(AddressSpace& space, uint64_t word,
                                   const FoundRule& found) {
  // HotSpot returns into its interpreter, where no call comes before.
  if (space.runtimes().jvm.IsInInterpreter(word)) return ReturnSite{};
  CodeReader code(space, found);
  // Each check below would ask the kernel again.
  if (uint8_t byte = 0;
      word % cpu::kMinPageSize == 0 || code.bytes().Read(word - 1, &byte)) {
    if (const auto callee = cpu::CalleeBefore(code.bytes(), word))
      return ReturnSite{*callee};
    if (cpu::IsSignalReturn(code.bytes(), {word, PcKind::kReturnAddress}) ||
        cpu::IsBoostFiberExit(code.bytes(), word))
      return ReturnSite{};
  }
  return space.IsLostCode(word) ? std::optional(ReturnSite{}) : std::nullopt;
}

}  // namespace

bool IsReturnAddressInAnonymousCode(AddressSpace& space, uint64_t pc) {
  return ReadSite(space, pc, {}).has_value();
}

std::optional<ReturnSite> AsReturnAddress(AddressSpace& space, uint64_t word,
                                          AddressRange stack) {
  if (word < cpu::kMinPageSize || static_cast<int64_t>(word) < 0 ||
      stack.Contains(word)) {
    return std::nullopt;
  }
  if (space.IsFiberRoot(word)) return ReturnSite{};
  const FoundRule found = LocateCode(space, word);
  return found.is_known_data ? std::nullopt : ReadSite(space, word, found);
}

}  // namespace unspool
