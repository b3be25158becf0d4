// The calls on stack IDs.
#include "unwind/api/stack_id.h"

#include <unspool/jit.h>
#include <unspool/unspool.h>

#include "base/cxx_exception.h"
#include "base/memory/checked_memory.h"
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

constinit StackTree stack_tree;
constinit LazyMapping<StackIdCache> id_cache;

// The marks of a frame. The outermost also has the walk's end above these.
constexpr uint8_t kIsInterrupted = 1;
constexpr uint8_t kIsGuessed = 2;
constexpr uint8_t kIsOutsideModules = 4;
constexpr int kEndShift = 3;

// A hash of all that a JIT has said of the address, or 0.
[[gnu::noinline]] uint64_t IdOfGeneratedCode(uint64_t address) {
  uint64_t name[32] = {};
  unspool_jit_location location = {};
  location.size = sizeof location;
  if (unspool_jit_locate(address, &location, reinterpret_cast<char*>(name),
                         sizeof name, nullptr, 0) != UNSPOOL_JIT_OK)
    return 0;
  uint64_t hash = HashWords({location.start, location.code_size,
                             location.name_length, location.file_length,
                             location.position, location.object_size});
  for (const uint64_t word : name) hash = HashWords({hash, word});
  return hash;
}

// `module` is that of the frame before, which is often the same.
StackTree::Frame Describe(const unspool_frame& frame, unspool_module& module) {
  const uint64_t address = frame.pc - frame.is_return_address;
  if (!AddressRange{module.start, module.end}.Contains(address)) {
    module = {};
    module.size = sizeof module;
    unspool_identify(&frame, &module);
  }
  const bool is_outside = module.end == 0;
  return {frame.pc, is_outside ? IdOfGeneratedCode(address) : module.id,
          static_cast<uint8_t>(
              (frame.is_return_address == 0 ? kIsInterrupted : 0) |
              (frame.method == UNSPOOL_METHOD_GUESS ? kIsGuessed : 0) |
              (is_outside ? kIsOutsideModules : 0))};
}

unspool_frame Restore(const StackTree::Frame& stored, unspool_module& module) {
  // As a guess, it is not taken to be on the stack.
  unspool_frame frame = {stored.pc, 0, UNSPOOL_METHOD_GUESS,
                         (stored.marks & kIsInterrupted) == 0};
  if (Describe(frame, module).code_id != stored.code_id) {
    frame.method = UNSPOOL_METHOD_UNLOADED;
  } else if ((stored.marks & kIsGuessed) == 0) {
    frame.method = frame.is_return_address != 0 ? UNSPOOL_METHOD_STORED
                                                : UNSPOOL_METHOD_SIGNAL_FRAME;
  }
  return frame;
}

// A deep stack is captured a part at a time, since there is no room for it
// whole.
[[gnu::noinline]] StackTree::Id InternStackOf(
    const cpu::CallerRegisters& caller) {
  constexpr int kPartSize = 64;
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
      StackTree::Frame frame = Describe(frames[i], module);
      if (id == StackTree::kNone) frame.marks |= part.end << kEndShift;
      id = stack_tree.Intern(id, frame);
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
  StackTree::Id id = StackTree::kNone;
  auto intern = [&] { id = InternStackOf(caller); };
  if (interning_stack_switcher != nullptr) {
    interning_stack_switcher(
        [](void* self) { (*static_cast<decltype(intern)*>(self))(); }, &intern);
  } else {
    intern();
  }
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

using unspool::stack_tree;

int unspool_stack_frames(unspool_stack_id id, void** pcs, uint64_t* module_ids,
                         int max) {
  int count = 0;
  for (; stack_tree.Has(id); id = stack_tree.CallerOf(id), ++count) {
    if (count >= max) continue;
    const auto [pc, code_id, marks] = stack_tree.FrameOf(id);
    if (pcs != nullptr) pcs[count] = reinterpret_cast<void*>(pc);
    if (module_ids != nullptr)
      module_ids[count] =
          (marks & unspool::kIsOutsideModules) != 0 ? 0 : code_id;
  }
  return count;
}

unspool_result unspool_stack_trace(unspool_stack_id id, unspool_frame* frames,
                                   int max) {
  unspool_result result = {0, UNSPOOL_END_INVALID_ARGUMENT, 0};
  if (max < 0 || (frames == nullptr && max != 0)) return result;
  unspool_module module = {};
  for (; stack_tree.Has(id); id = stack_tree.CallerOf(id)) {
    if (result.count == max) return {max, UNSPOOL_END_BUFFER_FULL, 0};
    const unspool::StackTree::Frame stored = stack_tree.FrameOf(id);
    frames[result.count++] = unspool::Restore(stored, module);
    result.end = stored.marks >> unspool::kEndShift;
  }
  return result;
}

unspool_stack_id unspool_throw_site(const void* thrown_object) {
  namespace cxx = unspool::cxx;
  const auto memory = unspool::CheckedReader();
  const auto exception =
      cxx::Exception::Of(memory, reinterpret_cast<uint64_t>(thrown_object));
  cxx::ThrowMark mark = {};
  if (!exception || !memory.Read(exception->spare_word(), &mark) ||
      !stack_tree.Has(mark.stack))
    return 0;
  unspool_stack_id id = stack_tree.CallerOf(mark.stack);
  if (!stack_tree.Has(id) ||
      static_cast<uint32_t>(stack_tree.FrameOf(id).pc) != mark.place_in_hook)
    return 0;
  // Past the hook, and the runtime's function that called it.
  for (int i = 0; i < 2 && stack_tree.Has(id); ++i)
    id = stack_tree.CallerOf(id);
  return id;
}
