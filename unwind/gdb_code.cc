#include "unwind/gdb_code.h"

#include <functional>

#include "base/checked_memory.h"
#include "base/lazy_mapping.h"
#include "jitreg/gdb_index.h"
#include "jitreg/gdb_object.h"
#include "unwind/gdb_descriptors.h"
#include "unwind/known_modules.h"
#include "unwind/row_step.h"

namespace unspool {
namespace {

using cfi::CompactRule;
using jitreg::ListedFde;
using jitreg::ListedObject;
using jitreg::ObjectMemory;

constinit LazyMapping<jitreg::GdbIndex> listed_objects;

// The stages of a lookup are not inlined, since their frames would add up to
// more than a capture may use.

[[gnu::noinline]] bool IsInModule(uint64_t address) {
  if (HasFindObject()) return FindLoadedObject(address).has_value();
  Module module;
  return FindModule(address, Pinned::kNo, &module);
}

[[gnu::noinline]] std::optional<ListedObject> FindListed(
    const ObjectMemory& objects, uint64_t address) {
  GdbDescriptors descriptors;
  FindGdbDescriptors(&descriptors);
  if (descriptors.addresses().empty()) return std::nullopt;
  return jitreg::GdbIndex::Find(listed_objects.MapIfAllowed(), objects,
                                descriptors.addresses(), address);
}

// Calls read(Copier, ListedObject) if a listed object holds the address.
// Returns false if none does, and then what `read` produced is void.
template <typename Reader>
bool ReadListed(uint64_t address, Reader read) {
  if (IsInModule(address)) return false;
  const ObjectMemory objects(CheckedCopier());
  const std::optional<ListedObject> listed = FindListed(objects, address);
  if (!listed || !CodeMatches(objects.copier(), *listed, address)) return false;
  read(objects.copier(), *listed);
  return listed->IsStillListed(objects.unbuffered());
}

// Calls use(ListedRow).
template <typename User>
[[gnu::noinline]] void RunFde(Copier memory, const ListedFde& fde,
                              uint64_t address, User use) {
  use(jitreg::ListedRow(memory, fde, address));
}

// The same, if the object has an FDE for the address.
template <typename User>
[[gnu::noinline]] void UseRow(Copier memory, const ListedObject& listed,
                              uint64_t address, User use) {
  ListedFde fde;
  if (FindListedFde(memory, listed, address, &fde)) {
    RunFde(memory, fde, address, use);
  }
}

}  // namespace

void ReserveGdbCaches() {
  ReserveGdbDescriptors();
  listed_objects.Map();
  ObjectMemory::ReserveBuffers();
  jitreg::ReserveFdeHints();
}

std::optional<ListedObject> FindGdbObject(uint64_t address) {
  std::optional<ListedObject> found;
  const auto read = [&](Copier, const ListedObject& listed) { found = listed; };
  return ReadListed(address, read) ? found : std::nullopt;
}

void FindGdbRule(CodeAddress code, FoundRule* found) {
  const uint64_t address = code.lookup_address();
  CompactRule rule = CompactRule::None();
  AddressRange range;
  const auto read = [&](Copier memory, const ListedObject& listed) {
    range = listed.code;
    UseRow(memory, listed, address, [&](const jitreg::ListedRow& at) {
      rule = at.lookup() == cfi::RowLookup::kFound
                 ? CompactRule::FromRow(at.row(), at.section().bytes())
                 : CompactRule::FullCfi();
    });
  };
  if (!ReadListed(address, read) ||
      (rule == CompactRule::None() && found->is_known_code())) {
    return;
  }
  // It has no owner, so nothing about it is cached.
  *found = {.rule = rule,
            .origin = RuleOrigin::kInterpretedCfi,
            .code = range,
            .ticket = found->ticket};
}

std::optional<cfi::EvaluationError> StepByGdbCfi(const WalkFrame& callee,
                                                 StackMemory& stack,
                                                 WalkFrame* caller) {
  const uint64_t address = callee.code().lookup_address();
  std::optional<cfi::EvaluationError> error;
  const auto step = [&](const jitreg::ListedRow& at) {
    error =
        StepByRow(at.lookup(), at.row(), &at.section(), callee, stack, caller);
  };
  const auto read = [&](Copier memory, const ListedObject& listed) {
    UseRow(memory, listed, address, std::ref(step));
  };
  return ReadListed(address, read) ? error : std::nullopt;
}

bool LocateGdbCode(uint64_t address, const jitreg::Located& out) {
  out.Clear();
  const auto read = [&](Copier memory, const ListedObject& listed) {
    LocateInListedObject(memory, listed, address, out);
  };
  if (ReadListed(address, read)) return true;
  out.Clear();
  return false;
}

}  // namespace unspool
