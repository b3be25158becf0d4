// The process that is being walked: this one, another, or a core file. All that
// a walk needs besides registers and the stack comes from here. Signal-safe if
// the subclass is.
#ifndef UNSPOOL_UNWIND_ADDRESS_SPACE_H_
#define UNSPOOL_UNWIND_ADDRESS_SPACE_H_

#include <cerrno>
#include <cstdint>
#include <optional>

#include "base/memory/memory_reader.h"
#include "base/os/file.h"
#include "jitreg/sources.h"
#include "unwind/cached_rule.h"
#include "unwind/found_rule.h"
#include "unwind/frame.h"
#include "unwind/module.h"
#include "unwind/strategy.h"

namespace unspool {

// What instruction analysis has made of an address.
struct Inferred {
  cfi::CompactRule rule;
  AddressRange source;
};

struct GdbJitLists;
struct Runtimes;

// The default methods find nothing. None is pure virtual, since that would need
// the C++ runtime.
class AddressSpace {
 public:
  using ModuleVisitor = void (*)(AddressSpace& space, uint64_t address);

  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;

  // Memory. No read faults.

  MemoryReader memory() const { return memory_; }
  virtual bool IsReadable(uint64_t address) {
    uint8_t byte = 0;
    return memory_.Read(address, &byte);
  }

  // Whether it is known to be generated code, though its bytes cannot be had.
  virtual bool IsLostCode(uint64_t /*address*/) { return false; }

  // The page of a live frame's pc stays mapped, so a probe is enough to load it
  // directly, and costs a tenth of a copy. Empty if the probe fails, as it does
  // for code that is execute-only or behind a protection key.
  virtual AddressRange LivePageOf(CodeAddress /*code*/, Pinned /*pinned*/) {
    return {};
  }

  // Modules.

  // Finds the one whose mapping holds `address`.
  virtual bool FindModule(uint64_t /*address*/, Pinned /*pinned*/,
                          Module* /*module*/) {
    return false;
  }
  // Whether any module holds `address`. May be quicker than FindModule.
  [[gnu::noinline]] virtual bool IsInModule(uint64_t address) {
    Module module;
    return FindModule(address, Pinned::kNo, &module);
  }
  // Changes by at least 1 for each module that comes or goes. 0 while one does.
  virtual uint64_t ModulesVersion() { return 0; }
  // Calls `visit` with an address in each module, or at least in the `newest`
  // that were loaded last.
  virtual void ForEachModule(ModuleVisitor /*visit*/, uint64_t /*newest*/) {}
  // Keeps what has been learnt about a module since it was found.
  virtual void RememberModule(const Module& /*module*/) {}
  // The quickest safe way to read the module's segments.
  virtual MemoryReader ReaderOf(const Module& /*module*/, Pinned /*pinned*/) {
    return memory_;
  }
  // Returns 0 or an errno value. A file of another build counts as missing.
  virtual int OpenModuleFile(const Module& /*module*/, File* /*file*/) {
    return ENOENT;
  }
  // The rule for `address`, which may be None(), and its module. Empty unless
  // that module has a precomputed table.
  virtual std::optional<cfi::CompactRule> LookUpTable(uint64_t /*address*/,
                                                      Pinned /*pinned*/,
                                                      Module* /*module*/) {
    return std::nullopt;
  }
  // Whether it is the address that makecontext has a fiber return to.
  virtual bool IsFiberRoot(uint64_t /*return_address*/) { return false; }

  // Generated code.

  virtual std::optional<jitreg::FoundRecord> FindRecord(
      unspool_jit_source /*source*/, uint64_t /*address*/) {
    return std::nullopt;
  }
  // See jitreg::ReadWholeRecord.
  template <typename Reader>
  bool ReadRecord(unspool_jit_source source, uint64_t address, Reader read) {
    return jitreg::ReadWholeRecord([&] { return FindRecord(source, address); },
                                   read);
  }
  virtual void FindGdbJitLists(GdbJitLists* /*lists*/) {}
  Runtimes& runtimes() const { return *runtimes_; }

  // The cache of rules. `address` is the one that is looked up.

  virtual CachedRule FindCachedRule(uint64_t /*address*/, Pinned /*pinned*/) {
    return CachedRule(0);
  }
  // Take the ticket before working out a rule, so that CacheRule can refuse a
  // rule whose code changed meanwhile.
  virtual AddressCache::Ticket TakeCacheTicket() { return {}; }
  virtual void CacheRule(AddressCache::Ticket /*ticket*/, uint64_t /*address*/,
                         CachedRule /*rule*/) {}
  // Rules that were inferred for code which has no module slot, or for an
  // interrupted pc. `source` is the code that the rule was worked out from, and
  // is empty if that cannot change. The rule is None() for a failure. The frame
  // must be live.
  virtual void KeepInference(CodeAddress /*code*/,
                             const Inferred& /*inferred*/) {}
  // Empty if none is kept, or if its source has changed.
  virtual std::optional<Inferred> FindInference(CodeAddress /*code*/,
                                                Pinned /*pinned*/) {
    return std::nullopt;
  }
  // The slot to give a module's cached rules. Empty if they must not be cached.
  virtual std::optional<ModuleSlot> SlotOf(const Module& /*module*/) {
    return kPermanentSlot;
  }

  // Is called with the reason why a strategy has no answer for the current
  // frame. `reason` is static.
  virtual void Decline(Strategy /*strategy*/, const char* /*reason*/) {}

 protected:
  constexpr AddressSpace(MemoryReader memory, Runtimes* runtimes)
      : memory_(memory), runtimes_(runtimes) {}
  ~AddressSpace() = default;

 private:
  MemoryReader memory_;
  Runtimes* runtimes_;
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_ADDRESS_SPACE_H_
