#include "unwind/jit/rules.h"

#include "cfi/find_row.h"
#include "jitreg/code_check.h"
#include "unwind/frame_pointer_code.h"
#include "unwind/jit/gdb_code.h"
#include "unwind/row_step.h"

namespace unspool {
namespace {

using cfi::CompactRule;

std::optional<cfi::EvaluationError> StepByRecord(AddressSpace& space,
                                                 const jitreg::Record& record,
                                                 const WalkFrame& callee,
                                                 StackMemory& memory,
                                                 WalkFrame* caller) {
  if (!jitreg::CodeIsUnchanged(space.memory(), record,
                               callee.code().lookup_address()))
    return std::nullopt;
  ByteSource bytes(record.cfi_range(), record.cfi_reader());
  cfi::FrameSection section(bytes, record.cfi_layout());
  cfi::Row row;
  const cfi::RowLookup lookup =
      cfi::FindRow(section, nullptr, callee.code().lookup_address(), &row);
  return StepByRow(lookup, row, &section, callee, memory, caller);
}

// Not inlined, so that its locals are off the stack while a GDB list is read.
[[gnu::noinline]] std::optional<cfi::EvaluationError> StepBySource(
    AddressSpace& space, unspool_jit_source source, const WalkFrame& callee,
    StackMemory& memory, WalkFrame* caller) {
  std::optional<cfi::EvaluationError> error;
  const auto step = [&](const jitreg::FoundRecord& at) {
    error = StepByRecord(space, at.record, callee, memory, caller);
  };
  return space.ReadRecord(source, callee.code().lookup_address(), step)
             ? error
             : std::nullopt;
}

// Returns whether the source has a rule.
[[gnu::noinline]] bool FindRecordRule(AddressSpace& space,
                                      unspool_jit_source source,
                                      uint64_t address, FoundRule* found) {
  FoundRule candidate = {.ticket = found->ticket};
  const auto read = [&](const jitreg::FoundRecord& at) {
    const bool promised = at.record.header().keeps_frame_pointer;
    candidate.rule =
        promised ? cpu::RuleOfFrameRecord(space.memory(), address, at.range)
                 : at.record.RuleAt(address);
    candidate.origin =
        promised ? RuleOrigin::kFramePointerPromise : RuleOrigin::kTable;
    candidate.code = at.range;
    if (!jitreg::CodeIsUnchanged(space.memory(), at.record, address))
      candidate.rule = CompactRule::None();
  };
  if (!space.ReadRecord(source, address, read)) return false;

  // An interrupted prologue has its rule worked out later.
  const bool has_rule = candidate.rule != CompactRule::None() ||
                        candidate.origin == RuleOrigin::kFramePointerPromise;
  if (jitreg::AnnouncesRemoval(source)) {
    candidate.module_slot = kPermanentSlot;
  } else if (!has_rule) {
    // The code may have been freed without notice, so the record does not even
    // show that the address holds code.
    return false;
  }
  if (has_rule || !found->is_known_code()) *found = candidate;
  return has_rule;
}

}  // namespace

void FindJitRule(AddressSpace& space, CodeAddress code, FoundRule* found) {
  for (const unspool_jit_source source : jitreg::kSources) {
    const bool has_rule =
        source == UNSPOOL_JIT_SOURCE_GDB_INTERFACE
            ? FindGdbRule(space, code, found)
            : jitreg::GivesRules(source) &&
                  FindRecordRule(space, source, code.lookup_address(), found);
    if (has_rule) return;
  }
  space.Decline(Strategy::kRegisteredCode,
                found->module_slot
                    ? "the code is registered with no rule for the address"
                    : "no registered code holds the address");
}

std::optional<cfi::EvaluationError> StepByJitCfi(AddressSpace& space,
                                                 const WalkFrame& callee,
                                                 StackMemory& memory,
                                                 WalkFrame* caller) {
  for (const unspool_jit_source source : jitreg::kSources) {
    const auto error =
        source == UNSPOOL_JIT_SOURCE_GDB_INTERFACE
            ? StepByGdbCfi(space, callee, memory, caller)
            : StepBySource(space, source, callee, memory, caller);
    if (error) return error;
  }
  return std::nullopt;
}

}  // namespace unspool
