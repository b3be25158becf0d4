#include "unwind/jit/names.h"

#include <optional>

#include "base/hash.h"
#include "unwind/jit/gdb_code.h"

namespace unspool {
namespace {

bool ReadRegisteredObject(AddressSpace& space, unspool_jit_source source,
                          uint64_t pc, const ObjectPiece& piece,
                          unspool_jit_object* object) {
  const auto read = [&](const jitreg::FoundRecord& found) {
    const jitreg::RecordHeader& header = found.record.header();
    *object = {object->size,
               header.object.size,
               header.start - header.original_start,
               header.handle,
               source,
               0};
    if (const size_t size = piece.SizeToCopy(header.object.size)) {
      found.record.ReadObject(piece.offset, piece.buffer, size);
    }
  };
  return space.ReadRecord(source, pc, read) && object->object_size != 0;
}

bool ReadObjectListedForGdb(AddressSpace& space, uint64_t pc,
                            const ObjectPiece& piece,
                            unspool_jit_object* object) {
  const std::optional<jitreg::GdbJitObject> listed = FindGdbObject(space, pc);
  if (!listed) return false;
  const AddressRange bytes = listed->bytes;
  *object = {object->size,
             bytes.size(),
             0,
             HashWords({listed->entry, bytes.start, bytes.end}),
             UNSPOOL_JIT_SOURCE_GDB_INTERFACE,
             0};
  const size_t size = piece.SizeToCopy(bytes.size());
  return (size == 0 || space.memory().Read(bytes.start + piece.offset,
                                           piece.buffer, size)) &&
         listed->IsStillListed(space.memory());
}

bool LocateInSource(AddressSpace& space, unspool_jit_source source,
                    uint64_t address, const jitreg::Located& out) {
  if (source == UNSPOOL_JIT_SOURCE_GDB_INTERFACE)
    return LocateGdbCode(space, address, out);
  const auto read = [&](const jitreg::FoundRecord& found) {
    LocateInRecord(found, address, out);
    out.location->source = source;
  };
  if (space.ReadRecord(source, address, read)) return true;
  out.Clear();
  return false;
}

}  // namespace

bool LocateGeneratedCode(AddressSpace& space, uint64_t address,
                         const jitreg::Located& out) {
  std::optional<unspool_jit_source> nameless;
  for (const unspool_jit_source source : jitreg::kSources) {
    if (!LocateInSource(space, source, address, out)) continue;
    if (out.location->name_length != 0) return true;
    if (!nameless) nameless = source;
  }
  return nameless && LocateInSource(space, *nameless, address, out);
}

bool ReadJitObject(AddressSpace& space, uint64_t address,
                   const ObjectPiece& piece, unspool_jit_object* object) {
  for (const unspool_jit_source source : jitreg::kSources) {
    if (source == UNSPOOL_JIT_SOURCE_GDB_INTERFACE
            ? ReadObjectListedForGdb(space, address, piece, object)
            : ReadRegisteredObject(space, source, address, piece, object))
      return true;
  }
  *object = {object->size, 0, 0, 0, 0, 0};
  return false;
}

}  // namespace unspool
