#include "unwind/self/self.h"

#include <ucontext.h>

#include <atomic>

#include "base/memory/checked_memory.h"
#include "jitreg/registry/registry.h"
#include "unwind/calls.h"
#include "unwind/context.h"
#include "unwind/fallback/return_address.h"
#include "unwind/runtimes/runtimes.h"
#include "unwind/self/cpu.h"
#include "unwind/self/gdb_survey.h"
#include "unwind/self/inference_cache.h"
#include "unwind/self/known_modules.h"
#include "unwind/self/merged_table.h"
#include "unwind/self/module_file.h"
#include "unwind/self/rule_cache.h"

namespace unspool {
namespace {

// makecontext plants the entry of a glibc function as the return address of a
// fiber's first frame. No call precedes it, so no rule describes it.
std::atomic<uint64_t> fiber_root = 0;

[[gnu::constructor]] void FindFiberRoot() {
  alignas(16) char stack[256];
  ucontext_t context = {};
  context.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = sizeof stack};
  makecontext(&context, FindFiberRoot, 0);
  fiber_root.store(cpu::ReturnAddressOfNewContext(context),
                   std::memory_order_relaxed);
}

constinit Runtimes own_runtimes;

bool ReadOwnMemory(const void* context, uint64_t address, void* out,
                   size_t size) {
  return own_runtimes.jvm.IsCommittedHere(address, size)
             ? MemoryReader::InPlace().Read(address, out, size)
             : ReadChecked(context, address, out, size);
}

class OwnAddressSpace final : public AddressSpace {
 public:
  constexpr OwnAddressSpace()
      : AddressSpace({ReadOwnMemory, nullptr}, &own_runtimes) {}

  bool IsReadable(uint64_t address) override {
    return unspool::IsReadable(address);
  }

  AddressRange LivePageOf(CodeAddress code, Pinned pinned) override {
    return unspool::LivePageOf(code, pinned);
  }

  bool FindModule(uint64_t address, Pinned pinned, Module* module) override {
    return unspool::FindModule(address, pinned, module);
  }

  bool IsInModule(uint64_t address) override {
    return HasFindObject() ? FindLoadedObject(address).has_value()
                           : AddressSpace::IsInModule(address);
  }

  uint64_t ModulesVersion() override { return VersionOfOwnModules(); }

  void ForEachModule(ModuleVisitor visit, uint64_t newest) override {
    uint64_t left = 0;
    ForEachLinkMap(CheckedReader(), [&](uint64_t, const link_map&) { ++left; });
    ForEachLinkMap(CheckedReader(),
                   [&](uint64_t /*address*/, const link_map& map) {
                     if (left <= newest)
                       visit(*this, reinterpret_cast<uint64_t>(map.l_ld));
                     left -= left != 0;
                   });
  }

  void RememberModule(const Module& module) override {
    unspool::RememberModule(module);
  }

  MemoryReader ReaderOf(const Module& module, Pinned pinned) override {
    return ReaderOfLoaded(module, pinned);
  }

  int OpenModuleFile(const Module& module, File* file) override {
    return unspool::OpenModuleFile(module, file);
  }

  std::optional<cfi::CompactRule> LookUpTable(uint64_t address, Pinned pinned,
                                              Module* module) override {
    return LookUpMergedTable(address, pinned, module);
  }

  bool IsFiberRoot(uint64_t return_address) override {
    return return_address == fiber_root.load(std::memory_order_relaxed);
  }

  std::optional<jitreg::FoundRecord> FindRecord(unspool_jit_source source,
                                                uint64_t address) override {
    return jitreg::FindRecord(source, address);
  }

  void FindGdbJitLists(GdbJitLists* lists) override {
    FindOwnGdbJitLists(lists);
  }

  CachedRule FindCachedRule(uint64_t address, Pinned pinned) override {
    const CachedRule cached(rule_cache.Find(address + 1));
    const bool valid = cached.module_slot() == kPermanentSlot ||
                       (SlotIsLoadedAt(cached.module_slot(), address, pinned) &&
                        rule_cache.Find(address + 1) == cached.bits());
    return valid ? cached : CachedRule(0);
  }

  AddressCache::Ticket TakeCacheTicket() override {
    return rule_cache.TakeTicket();
  }

  void CacheRule(AddressCache::Ticket ticket, uint64_t address,
                 CachedRule rule) override {
    rule_cache.Insert(ticket, address + 1, rule.bits());
    cpu::NoteCachedRule(address + 1, rule.rule());
  }

  void KeepInference(CodeAddress code, const Inferred& inferred) override {
    unspool::KeepInference(code, inferred, memory());
  }

  std::optional<Inferred> FindInference(CodeAddress code,
                                        Pinned pinned) override {
    return unspool::FindInference(code, pinned, memory());
  }

  std::optional<ModuleSlot> SlotOf(const Module& module) override {
    return unspool::SlotOf(module);
  }
};

constinit OwnAddressSpace own_address_space;

}  // namespace

AddressSpace& Self() { return own_address_space; }

// The program may have changed the pc since it was saved.
void LoadOwnContext(const ucontext_t& context, WalkFrame* frame) {
  cpu::LoadContext(context, frame);
  if (!cpu::LooksSavedByCall(context)) return;
  const uint64_t pc = frame->registers.pc();
  ByteSource code(kAllAddresses, CheckedReader());
  if (IsCachedReturnAddress(Self(), pc) || cpu::CalleeBefore(code, pc))
    frame->pc_kind = PcKind::kReturnAddress;
}

}  // namespace unspool
