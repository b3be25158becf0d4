// The calls of <unspool/remote.h>.
#include <unspool/remote.h>

#include <cerrno>
#include <new>
#include <optional>

#include "remote/remote_space.h"
#include "unwind/walker.h"

// NOLINTNEXTLINE(readability-identifier-naming)
struct unspool_space {
  unspool_space(unspool_read_function function, void* function_context)
      : read(function),
        context(function_context),
        space(unspool::MemoryReader::From(*this)) {}

  bool Read(uint64_t address, void* out, size_t size) const {
    return read != nullptr && read(context, address, out, size) != 0;
  }

  unspool_read_function read;
  void* context;
  unspool::remote::RemoteSpace space;
};

unspool_space* unspool_space_create(unspool_read_function read, void* context) {
  return new (std::nothrow) unspool_space(read, context);
}

void unspool_space_destroy(unspool_space* space) { delete space; }

int unspool_space_add_module(unspool_space* space, uintptr_t header,
                             const char* path) try {
  return space != nullptr
             ? space->space.AddModule(header, path != nullptr ? path : "")
             : EINVAL;
} catch (const std::bad_alloc&) {
  space->space.RemoveModule(header);
  return ENOMEM;
}

int unspool_space_remove_module(unspool_space* space, uintptr_t header) {
  if (space == nullptr) return EINVAL;
  return space->space.RemoveModule(header) ? 0 : ENOENT;
}

unspool_result unspool_space_capture(unspool_space* space,
                                     const unspool_registers* registers,
                                     const unspool_stack_snapshot* snapshot,
                                     unspool_frame* frames, int max,
                                     unsigned options) {
  if (space == nullptr || registers == nullptr || max < 0 ||
      (frames == nullptr && max != 0) ||
      (options & ~unspool::kKnownOptions) != 0 ||
      (snapshot != nullptr && snapshot->bytes == nullptr &&
       snapshot->size != 0))
    return {0, UNSPOOL_END_INVALID_ARGUMENT, 0};
  unspool::remote::RemoteThread thread;
  unspool::LoadRegisters(*registers, &thread.first_frame);
  std::optional<unspool::ByteSource> stack;
  if (snapshot != nullptr) {
    stack.emplace(
        std::span(static_cast<const uint8_t*>(snapshot->bytes), snapshot->size),
        snapshot->start);
    thread.snapshot = stack->reader();
    thread.stack_extent = stack->range();
  }
  space->space.ForgetMemory();
  try {
    return space->space.Capture(thread, {frames, static_cast<size_t>(max)},
                                options);
  } catch (const std::bad_alloc&) {
    return {0, UNSPOOL_END_UNREADABLE_MEMORY, registers->sp};
  }
}
