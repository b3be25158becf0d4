// unspool_identify: which load of which module a frame is in.
#include <unspool/unspool.h>

#include <cerrno>
#include <climits>

#include "base/hash.h"
#include "base/memory/byte_cursor.h"
#include "unwind/self/known_modules.h"

namespace unspool {
namespace {

// The name helps to tell libraries apart: a build ID may be missing, and GNU ld
// leaves the symbols out of it.
[[gnu::noinline]] uint64_t HashOfLoadName(uint64_t pc, MemoryReader memory) {
  const std::optional<LoadedObject> object = FindLoadedObject(pc);
  link_map map;
  if (!object || object->link_map == 0 ||
      !memory.Read(object->link_map, &map) || map.l_name == nullptr)
    return 0;
  ByteSource bytes(
      AddressRange::Sized(reinterpret_cast<uint64_t>(map.l_name), PATH_MAX),
      memory);
  ByteCursor cursor(bytes, bytes.range());
  uint64_t hash = 0;
  while (const auto next = cursor.Read<uint8_t>())
    hash = HashWords({hash, next});
  return hash;
}

}  // namespace
}  // namespace unspool

int unspool_identify(const unspool_frame* frame, unspool_module* module) {
  if (frame == nullptr || module == nullptr || module->size < sizeof *module)
    return EINVAL;
  const uint64_t pc = frame->pc - (frame->is_return_address != 0 ? 1 : 0);
  const unspool::Pinned pinned = frame->method == UNSPOOL_METHOD_GUESS
                                     ? unspool::Pinned::kNo
                                     : unspool::PinningOfLiveFrames();
  unspool::Module found;
  if (!FindModule(pc, pinned, &found)) return ENOENT;
  const unspool::ModuleIdentity& identity = found.identity;
  const uint64_t name =
      found.permanent
          ? 0
          : unspool::HashOfLoadName(pc, ReaderOfLoaded(found, pinned));
  *module = {module->size,
             found.mapping.start,
             found.mapping.end,
             identity.placement.header,
             unspool::HashWords({found.mapping.start, found.mapping.end,
                                 identity.HashOfBuildId(), name}),
             found.permanent,
             0};
  return 0;
}
