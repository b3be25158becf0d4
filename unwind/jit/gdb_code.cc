#include "unwind/jit/gdb_code.h"

#include <functional>

#include "jitreg/gdb/index.h"
#include "jitreg/gdb/object.h"
#include "unwind/jit/gdb_descriptors.h"
#include "unwind/row_step.h"

namespace unspool {
namespace {

using cfi::CompactRule;
using jitreg::GdbJitFde;
using jitreg::GdbJitObject;
using jitreg::ObjectMemory;

// The stages of a lookup are not inlined, since their frames would add up to
// more than a capture may use.

[[gnu::noinline]] std::optional<GdbJitObject> SearchLists(
    AddressSpace& space, const ObjectMemory& objects, uint64_t address) {
  GdbJitLists lists;
  space.FindGdbJitLists(&lists);
  return jitreg::GdbIndex::Find(lists.index, objects,
                                lists.descriptors.addresses(), address);
}

// Calls read(MemoryReader, GdbJitObject) if a listed object holds the address.
// Returns false if none does, and then what `read` produced must be discarded.
template <typename Reader>
bool ReadGdbJitObject(AddressSpace& space, uint64_t address, Reader read) {
  if (space.IsInModule(address)) return false;
  const ObjectMemory objects(space.memory());
  const std::optional<GdbJitObject> listed =
      SearchLists(space, objects, address);
  if (!listed || !CodeMatches(objects.reader(), *listed, address)) return false;
  read(objects.reader(), *listed);
  return listed->IsStillListed(objects.unbuffered());
}

// Calls use(GdbJitRow).
template <typename User>
[[gnu::noinline]] void RunFde(MemoryReader memory, const GdbJitFde& fde,
                              uint64_t address, User use) {
  use(jitreg::GdbJitRow(memory, fde, address));
}

// The same, if the object has an FDE for the address.
template <typename User>
[[gnu::noinline]] void UseRow(MemoryReader memory, const GdbJitObject& listed,
                              uint64_t address, User use) {
  GdbJitFde fde;
  if (FindGdbJitFde(memory, listed, address, &fde)) {
    RunFde(memory, fde, address, use);
  }
}

}  // namespace

std::optional<GdbJitObject> FindGdbObject(AddressSpace& space,
                                          uint64_t address) {
  std::optional<GdbJitObject> found;
  const auto read = [&](MemoryReader, const GdbJitObject& listed) {
    found = listed;
  };
  return ReadGdbJitObject(space, address, read) ? found : std::nullopt;
}

bool FindGdbRule(AddressSpace& space, CodeAddress code, FoundRule* found) {
  const uint64_t address = code.lookup_address();
  CompactRule rule = CompactRule::None();
  AddressRange range;
  const auto read = [&](MemoryReader memory, const GdbJitObject& listed) {
    range = listed.code;
    UseRow(memory, listed, address, [&](const jitreg::GdbJitRow& at) {
      rule = at.lookup() == cfi::RowLookup::kFound
                 ? CompactRule::FromRow(at.row(), at.section().bytes())
                 : CompactRule::FullCfi();
    });
  };
  if (!ReadGdbJitObject(space, address, read)) {
    space.Decline(Strategy::kGdbInterface, "no listed object holds the code");
    return false;
  }
  if (rule == CompactRule::None()) {
    space.Decline(Strategy::kGdbInterface,
                  "no FDE of the listed object covers the address");
    if (found->is_known_code()) return false;
  }
  // It has no module slot, so nothing about it is cached.
  *found = {.rule = rule,
            .origin = RuleOrigin::kInterpretedCfi,
            .code = range,
            .ticket = found->ticket};
  return rule != CompactRule::None();
}

std::optional<cfi::EvaluationError> StepByGdbCfi(AddressSpace& space,
                                                 const WalkFrame& callee,
                                                 StackMemory& stack,
                                                 WalkFrame* caller) {
  const uint64_t address = callee.code().lookup_address();
  std::optional<cfi::EvaluationError> error;
  const auto step = [&](const jitreg::GdbJitRow& at) {
    error =
        StepByRow(at.lookup(), at.row(), &at.section(), callee, stack, caller);
  };
  const auto read = [&](MemoryReader memory, const GdbJitObject& listed) {
    UseRow(memory, listed, address, std::ref(step));
  };
  return ReadGdbJitObject(space, address, read) ? error : std::nullopt;
}

bool LocateGdbCode(AddressSpace& space, uint64_t address,
                   const jitreg::Located& out) {
  out.Clear();
  const auto read = [&](MemoryReader memory, const GdbJitObject& listed) {
    LocateInGdbJitObject(memory, listed, address, out);
  };
  if (ReadGdbJitObject(space, address, read)) return true;
  out.Clear();
  return false;
}

}  // namespace unspool
