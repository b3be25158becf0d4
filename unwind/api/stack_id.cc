// The calls on stack IDs.
#include <unspool/unspool.h>

#include "base/memory/lazy_mapping.h"
#include "unwind/api/cpu.h"
#include "unwind/self/stacks/remembered_stacks.h"
#include "unwind/self/stacks/stack_id_cache.h"
#include "unwind/self/stacks/trace_hasher.h"
#include "unwind/self/thread_stack.h"

namespace unspool {

extern "C" unspool_result UnspoolCaptureOfCaller(
    unspool_frame* frames, int max, int skip, unsigned options,
    const cpu::CallerRegisters* caller);

namespace {

constexpr int kMaxDepth = 1024;

constinit LazyMapping<StackTree> stack_tree;
constinit LazyMapping<StackIdCache> id_cache;

// A deep stack is captured a part at a time, since there is no room for it
// whole.
[[gnu::noinline]] StackTree::Id InternStackOf(
    const cpu::CallerRegisters& caller) {
  constexpr int kPartSize = 64;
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

// Determines the stack's ID. 0 unless the caches can walk the whole stack.
[[gnu::always_inline]] inline uint64_t HashOfStack(
    const cpu::CallerRegisters& caller) {
  const AddressRange stack = ThreadStack::Proven();
  CachedWalk walk = {cpu::CompactFrameOf(caller), UNSPOOL_METHOD_REGISTERS,
                     stack.end, true, kPermanentSlot};
  if (!stack.Contains(walk.frame.sp)) return 0;
  const TraceHasher start;
  const TraceHasher hasher = WalkByCaches(walk, start, start + kMaxDepth);
  if (!walk.reached_root && hasher - start < kMaxDepth) return 0;
  // A copy of a library shares its module slot, but not its module ID.
  uint64_t loader_version = 0;
  if (walk.checked_slot != kPermanentSlot &&
      (loader_version = LoaderVersion()) == 0)
    return 0;
  return hasher.hash() + HashWords({rule_cache.generation(), loader_version});
}

[[gnu::noinline]] StackTree::Id InternAndCache(
    const cpu::CallerRegisters& caller, uint64_t hash) {
  StackIdCache* const cache = id_cache.MapIfAllowed();
  const StackTree::Id id = InternStackOf(caller);
  if (cache != nullptr && hash != 0 && id != StackTree::kNone)
    cache->Insert(hash, id);
  return id;
}

}  // namespace

// The body of unspool_current_stack, called from entry.S.
extern "C" unspool_stack_id UnspoolStackOfCaller(
    const cpu::CallerRegisters* caller) {
  const uint64_t hash = HashOfStack(*caller);
  const StackIdCache* const cache = id_cache.IfMapped();
  const StackTree::Id id =
      cache != nullptr && hash != 0 ? cache->Find(hash) : StackTree::kNone;
  return id != StackTree::kNone ? id : InternAndCache(*caller, hash);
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
