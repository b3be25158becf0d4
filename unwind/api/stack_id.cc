// The calls on stack IDs.
#include <unspool/unspool.h>

#include "base/memory/lazy_mapping.h"
#include "unwind/api/cpu.h"
#include "unwind/self/remembered_stacks.h"
#include "unwind/self/stack_tree.h"
#include "unwind/self/thread_stack.h"

namespace unspool {

extern "C" unspool_result UnspoolCaptureOfCaller(
    unspool_frame* frames, int max, int skip, unsigned options,
    const cpu::CallerRegisters* caller);

namespace {

constinit LazyMapping<StackTree> stack_tree;

// A deep stack is captured a part at a time, since there is no room for it
// whole.
[[gnu::noinline]] StackTree::Id InternStackOf(
    const cpu::CallerRegisters& caller) {
  constexpr int kPartSize = 64;
  constexpr int kMaxDepth = 1024;
  StackTree* const tree = stack_tree.MapIfAllowed();
  if (tree == nullptr) return StackTree::kNone;
  unspool_frame frames[kPartSize];
  const auto capture = [&](int skip) {
    return UnspoolCaptureOfCaller(frames, kPartSize, skip, 0, &caller);
  };
  int skip = 0;
  unspool_result part = capture(skip);
  while (part.end == UNSPOOL_END_BUFFER_FULL && skip + kPartSize < kMaxDepth)
    part = capture(skip += kPartSize);

  StackTree::Id id = StackTree::kNone;
  unspool_module module = {};
  for (;; part = capture(skip -= kPartSize)) {
    for (int i = part.count; i-- > 0;) {
      if (!AddressRange{module.start, module.end}.Contains(frames[i].pc - 1)) {
        module = {};
        module.size = sizeof module;
        unspool_identify(&frames[i], &module);
      }
      id = tree->Intern(id, {frames[i].pc, module.id});
      if (id == StackTree::kNone) return id;
    }
    if (skip == 0) return id;
  }
}

// If every frame is remembered, returns the ID that is cached for the stack.
// Where there is none, that becomes `id`.
[[gnu::always_inline]] inline StackTree::Id CachedIdOf(
    const cpu::CallerRegisters& caller, StackTree::Id id) {
  const AddressRange stack = ThreadStack::Proven();
  const CachedWalk walk = {cpu::CompactFrameOf(caller),
                           UNSPOOL_METHOD_REGISTERS, stack.end, true,
                           kPermanentSlot};
  RememberedStacks* const stacks =
      stack.Contains(walk.frame.sp) && StackStore::Suits(walk)
          ? RememberedStacks::Borrow()
          : nullptr;
  if (stacks == nullptr) return id;
  id = stacks->CachedIdOf(walk, id);
  stacks->Return();
  return id;
}

[[gnu::noinline]] StackTree::Id InternAndCache(
    const cpu::CallerRegisters& caller) {
  const StackTree::Id id = InternStackOf(caller);
  return id == StackTree::kNone ? id : CachedIdOf(caller, id);
}

}  // namespace

// The body of unspool_current_stack, called from entry.S.
extern "C" unspool_stack_id UnspoolStackOfCaller(
    const cpu::CallerRegisters* caller) {
  const StackTree::Id id = CachedIdOf(*caller, StackTree::kNone);
  return id != StackTree::kNone ? id : InternAndCache(*caller);
}

}  // namespace unspool

int unspool_stack_frames(unspool_stack_id id, void** pcs, uint64_t* module_ids,
                         int max) {
  const unspool::StackTree* const tree = unspool::stack_tree.IfMapped();
  int count = 0;
  for (; tree != nullptr && tree->Has(id); id = tree->CallerOf(id), ++count) {
    if (count >= max) continue;
    const auto [pc, module_id] = tree->FrameOf(id);
    if (pcs != nullptr) pcs[count] = reinterpret_cast<void*>(pc);
    if (module_ids != nullptr) module_ids[count] = module_id;
  }
  return count;
}
