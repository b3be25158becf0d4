// unspool_jit_read_object: from an address to the ELF object that describes it.
#include <unspool/jit.h>

#include <algorithm>

#include "base/checked_memory.h"
#include "base/hash.h"
#include "jitreg/registry.h"
#include "unwind/gdb_code.h"

namespace unspool {
namespace {

struct Piece {
  size_t offset;
  void* buffer;
  size_t capacity;

  size_t SizeToCopy(size_t object_size) const {
    return std::min(capacity, object_size - std::min(offset, object_size));
  }
};

bool ReadRegistered(uint64_t pc, const Piece& piece,
                    unspool_jit_object* object) {
  constexpr unspool_jit_source kSource = UNSPOOL_JIT_SOURCE_REGISTERED;
  const auto read = [&](const jitreg::FoundRecord& found) {
    const jitreg::RecordHeader& header = found.record.header();
    *object = {object->size,
               header.object.size,
               header.start - header.original_start,
               header.handle,
               kSource,
               0};
    if (const size_t size = piece.SizeToCopy(header.object.size)) {
      found.record.ReadObject(piece.offset, piece.buffer, size);
    }
  };
  return jitreg::ReadRecord(kSource, pc, read) && object->object_size != 0;
}

bool ReadListed(uint64_t pc, const Piece& piece, unspool_jit_object* object) {
  const std::optional<jitreg::ListedObject> listed = FindGdbObject(pc);
  if (!listed) return false;
  const AddressRange bytes = listed->bytes;
  *object = {object->size,
             bytes.size(),
             0,
             HashWords({listed->entry, bytes.start, bytes.end}),
             UNSPOOL_JIT_SOURCE_GDB_INTERFACE,
             0};
  const size_t size = piece.SizeToCopy(bytes.size());
  return (size == 0 || CheckedCopier().Read(bytes.start + piece.offset,
                                            piece.buffer, size)) &&
         listed->IsStillListed(CheckedCopier());
}

}  // namespace
}  // namespace unspool

unspool_jit_status unspool_jit_read_object(uintptr_t pc,
                                           unspool_jit_object* object,
                                           size_t offset, void* buffer,
                                           size_t capacity) {
  if (object == nullptr || object->size < sizeof(unspool_jit_object) ||
      (buffer == nullptr && capacity != 0)) {
    return UNSPOOL_JIT_INVALID_ARGUMENT;
  }
  const unspool::Piece piece = {offset, buffer, capacity};
  if (ReadRegistered(pc, piece, object) || ReadListed(pc, piece, object)) {
    return UNSPOOL_JIT_OK;
  }
  *object = {object->size, 0, 0, 0, 0, 0};
  return UNSPOOL_JIT_NOT_FOUND;
}
