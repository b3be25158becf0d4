#include "unwind/jit_rules.h"

#include "cfi/find_row.h"
#include "jitreg/jitdump_code_check.h"
#include "jitreg/registry.h"
#include "unwind/frame_pointer_code.h"
#include "unwind/gdb_code.h"
#include "unwind/row_step.h"

namespace unspool {
namespace {

using cfi::CompactRule;

// A perf map has only names, and some of its entries are not code.
constexpr unspool_jit_source kSourcesOfRules[] = {
    UNSPOOL_JIT_SOURCE_REGISTERED, UNSPOOL_JIT_SOURCE_REGISTER_FRAME,
    UNSPOOL_JIT_SOURCE_JITDUMP};

std::optional<cfi::EvaluationError> StepByRecord(const jitreg::Record& record,
                                                 const WalkFrame& callee,
                                                 StackMemory& memory,
                                                 WalkFrame* caller) {
  if (!jitreg::CodeIsUnchanged(record, callee.code().lookup_address()))
    return std::nullopt;
  ByteSource bytes(record.cfi_range(), record.cfi_copier());
  cfi::FrameSection section(bytes, record.cfi_layout());
  cfi::Row row;
  const cfi::RowLookup lookup =
      cfi::FindRow(section, nullptr, callee.code().lookup_address(), &row);
  return StepByRow(lookup, row, &section, callee, memory, caller);
}

// Not inlined, so that its locals are off the stack while a GDB list is read.
[[gnu::noinline]] std::optional<cfi::EvaluationError> StepBySource(
    unspool_jit_source source, const WalkFrame& callee, StackMemory& memory,
    WalkFrame* caller) {
  std::optional<cfi::EvaluationError> error;
  const auto step = [&](const jitreg::FoundRecord& at) {
    error = StepByRecord(at.record, callee, memory, caller);
  };
  return jitreg::ReadRecord(source, callee.code().lookup_address(), step)
             ? error
             : std::nullopt;
}

}  // namespace

void FindJitRule(CodeAddress code, FoundRule* found) {
  const uint64_t address = code.lookup_address();
  for (const unspool_jit_source source : kSourcesOfRules) {
    FoundRule candidate = {.ticket = found->ticket};
    const auto read = [&](const jitreg::FoundRecord& at) {
      const bool promised = at.record.header().keeps_frame_pointer;
      candidate.rule = promised ? cpu::RuleOfFrameRecord(address, at.range)
                                : at.record.RuleAt(address);
      candidate.origin =
          promised ? RuleOrigin::kFramePointerPromise : RuleOrigin::kTable;
      candidate.code = at.range;
      if (!jitreg::CodeIsUnchanged(at.record, address))
        candidate.rule = CompactRule::None();
    };
    if (!jitreg::ReadRecord(source, address, read)) continue;

    // An interrupted prologue has its rule worked out later.
    const bool has_rule = candidate.rule != CompactRule::None() ||
                          candidate.origin == RuleOrigin::kFramePointerPromise;
    if (jitreg::AnnouncesRemoval(source)) {
      candidate.owner = kPermanentOwner;
    } else if (!has_rule) {
      // It may be gone, so it does not even show that this is code.
      continue;
    }
    if (has_rule || !found->is_known_code()) *found = candidate;
    if (has_rule) return;
  }
}

std::optional<cfi::EvaluationError> StepByJitCfi(const WalkFrame& callee,
                                                 StackMemory& memory,
                                                 WalkFrame* caller) {
  for (const unspool_jit_source source : jitreg::kSources) {
    const auto error = source == UNSPOOL_JIT_SOURCE_GDB_INTERFACE
                           ? StepByGdbCfi(callee, memory, caller)
                           : StepBySource(source, callee, memory, caller);
    if (error) return error;
  }
  return std::nullopt;
}

}  // namespace unspool
