// Stands in front of the C functions of the allocator.
#include <cerrno>

#include "interpose/heap/accounting.h"

namespace unspool::heap {

UNSPOOL_HEAP_HOOK(malloc, uint64_t size) {
  return Allocate(next_malloc, size, size);
}

// If the product overflows, the call fails.
UNSPOOL_HEAP_HOOK(calloc, uint64_t count, uint64_t size) {
  return Allocate(next_calloc, count * size, count, size);
}

UNSPOOL_HEAP_HOOK(aligned_alloc, uint64_t alignment, uint64_t size) {
  return Allocate(next_aligned_alloc, size, alignment, size);
}

UNSPOOL_HEAP_HOOK(memalign, uint64_t alignment, uint64_t size) {
  return Allocate(next_memalign, size, alignment, size);
}

UNSPOOL_HEAP_HOOK(valloc, uint64_t size) {
  return Allocate(next_valloc, size, size);
}

UNSPOOL_HEAP_HOOK(pvalloc, uint64_t size) {
  return Allocate(next_pvalloc, size, size);
}

UNSPOOL_HEAP_HOOK(posix_memalign, uint64_t result, uint64_t alignment,
                  uint64_t size) {
  const Function function = next_posix_memalign.Find();
  if (IsUnsampled(size)) return function(result, alignment, size);
  const auto error = static_cast<int>(function(result, alignment, size));
  Record(error == 0 ? *reinterpret_cast<uint64_t*>(result) : 0, size);
  return error;
}

UNSPOOL_HEAP_HOOK(free, uint64_t block) { return Free(next_free, block); }

UNSPOOL_HEAP_HOOK(realloc, uint64_t block, uint64_t size) {
  if (block == 0 || !filter.MayHave(block))
    return Allocate(next_realloc, size, block, size);
  // No block has an odd address, and no other call has this frame.
  const uint64_t alias =
      reinterpret_cast<uint64_t>(__builtin_frame_address(0)) | 1;
  const bool is_sampled = table.recorder->moving(block, alias);
  const uint64_t moved = next_realloc.Find()(block, size, 0);
  const bool has_failed = moved == 0 && size != 0;
  if (is_sampled) table.recorder->moving(alias, has_failed ? block : 0);
  return own.countdown.Passes(size) ? moved : Record(moved, size);
}

// The rest call whichever functions the program uses, since the loader binds
// calls of an exported function. Not every allocator has the last three.

bool IsReached() {
  own.countdown = {};
  own.last_block = 0;
  hook_free(hook_malloc(1));
  return own.last_block != 0;
}

[[gnu::visibility("default")]] uint64_t ReallocArray(
    uint64_t block, uint64_t count, uint64_t size) asm("reallocarray");
uint64_t ReallocArray(uint64_t block, uint64_t count, uint64_t size) {
  if (!__builtin_mul_overflow(count, size, &size))
    return hook_realloc(block, size);
  errno = ENOMEM;
  return 0;
}

[[gnu::visibility("default")]] void FreeSized(uint64_t block) asm("free_sized");
void FreeSized(uint64_t block) { hook_free(block); }

[[gnu::visibility("default"), gnu::alias("free_sized")]] void FreeAlignedSized(
    uint64_t block) asm("free_aligned_sized");

}  // namespace unspool::heap
