// The public calls behind __register_frame.
#include <unspool/jit.h>

#include <optional>
#include <span>

#include "base/memory/checked_memory.h"
#include "base/sync/block.h"
#include "base/sync/range_index.h"
#include "jitreg/registry/frames_description.h"
#include "jitreg/registry/registry.h"

namespace unspool::jitreg {
namespace {

constexpr unspool_jit_source kFramesSource = UNSPOOL_JIT_SOURCE_REGISTER_FRAME;

// From the one byte at each key to a block of handles.
constinit RangeIndex handles_by_key;

AddressRange RangeOf(const void* key) {
  return AddressRange::Sized(reinterpret_cast<uint64_t>(key), 1);
}

bool Remember(const WriterLock& lock, AddressRange key,
              unspool_jit_handle handle) {
  const auto old = handles_by_key.LastOverlap(lock, key);
  Block* const block = Block::Create(
      lock, {old ? old->value->contents(lock) : std::span<const uint8_t>(),
             BytesOf(handle)});
  if (block == nullptr) return false;
  if (!handles_by_key.Insert(lock, {key, block})) {
    Block::Destroy(lock, block);
    return false;
  }
  if (old) Block::Destroy(lock, old->value);
  return true;
}

unspool_jit_status RegisterFrames(AddressRange key, uint64_t frames) {
  if (key.empty() || frames == 0) return UNSPOOL_JIT_INVALID_ARGUMENT;
  // There is no size, and libgcc would not look at them before a throw.
  ByteSource memory(kAllAddresses, CheckedReader());
  FramesDescription description;
  if (const auto status = description.Read(memory, frames)) return status;

  const WriterLock lock;
  unspool_jit_handle handle = 0;
  if (const auto status =
          Register(kFramesSource, description.builder(), &handle)) {
    return status;
  }
  if (Remember(lock, key, handle)) return UNSPOOL_JIT_OK;
  Unregister(kFramesSource, handle);
  return UNSPOOL_JIT_OUT_OF_MEMORY;
}

unspool_jit_status UnregisterFrames(AddressRange key) {
  if (key.empty()) return UNSPOOL_JIT_INVALID_ARGUMENT;
  const WriterLock lock;
  if (lock.is_abandoned()) return UNSPOOL_JIT_OUT_OF_MEMORY;
  const auto entry = handles_by_key.LastOverlap(lock, key);
  if (!entry) return UNSPOOL_JIT_STALE_HANDLE;
  const BlockView handles(entry->value);
  for (size_t i = 0; i < handles.size(); i += sizeof(unspool_jit_handle)) {
    Unregister(kFramesSource, handles.Load<unspool_jit_handle>(i));
  }
  handles_by_key.Remove(lock, key.start, entry->value);
  Block::Destroy(lock, entry->value);
  return UNSPOOL_JIT_OK;
}

}  // namespace
}  // namespace unspool::jitreg

namespace jitreg = unspool::jitreg;

unspool_jit_status unspool_jit_register_frames(const void* key,
                                               const void* frames) {
  return jitreg::RegisterFrames(jitreg::RangeOf(key),
                                reinterpret_cast<uint64_t>(frames));
}

unspool_jit_status unspool_jit_unregister_frames(const void* key) {
  return jitreg::UnregisterFrames(jitreg::RangeOf(key));
}
