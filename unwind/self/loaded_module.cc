#include "unwind/self/loaded_module.h"

#include "base/auxv.h"
#include "base/cpu.h"
#include "base/memory/byte_source.h"
#include "base/memory/checked_memory.h"
#include "elf/image.h"
#include "unwind/modules/describe.h"

namespace unspool {
namespace {

// Without _dl_find_object, only a module's description says that an address is
// in it.
bool CanLoadInPlace(Pinned pinned) {
  return pinned == Pinned::kYes && HasFindObject();
}

// Loads from `readable` in place, and from elsewhere through the kernel.
struct MixedReader {
  AddressRange readable;

  bool Read(uint64_t address, void* out, size_t size) const {
    return (readable.Contains(address, size) ? MemoryReader::InPlace()
                                             : CheckedReader())
        .Read(address, out, size);
  }
};

// Tells a part that could not be read from one that the module does not have.
struct WatchedReader {
  MemoryReader memory;
  mutable bool failed = false;

  bool Read(uint64_t address, void* out, size_t size) const {
    failed = failed || !memory.Read(address, out, size);
    return !failed;
  }
};

// Until a module is described, only its header's page is sure to be readable.
MixedReader HeaderReader(const Placement& placement, Pinned pinned) {
  return {AddressRange::Sized(placement.header,
                              CanLoadInPlace(pinned) ? cpu::kMinPageSize : 0)};
}

bool Describe(const LoadedObject& object, MemoryReader headers,
              MemoryReader segments, Module* module) {
  if (!DescribeModule(object.placement, headers, segments, module))
    return false;
  module->permanent = IsLoadedAtStartUp(object);
  if (object.placement.header != AuxiliaryValue(AT_BASE))
    module->start_up_code = {};
  return true;
}

// patchelf moves the build ID off the header's page. The program headers of the
// module that is there now say whether it is safe to load from its place.
[[gnu::noinline]] bool IsMappedByHeaders(AddressRange header_page,
                                         AddressRange wanted) {
  ByteSource bytes(header_page, MemoryReader::InPlace());
  const auto image = elf::Image::Open(bytes, header_page.start);
  const auto first = image ? image->SegmentOfHeader() : std::nullopt;
  if (!first) return false;
  const uint64_t bias = header_page.start - first->p_vaddr;
  return image->LoadedPart(bias, wanted.start - bias, wanted.size()) == wanted;
}

[[gnu::noinline]] bool HasBuildIdOf(const ModuleIdentity& identity,
                                    Pinned pinned) {
  uint64_t prefix[2];
  MixedReader reader = HeaderReader(identity.placement, pinned);
  if (!reader.readable.Contains(identity.build_id_address, sizeof prefix))
      [[unlikely]] {
    const auto id =
        AddressRange::Sized(identity.build_id_address, sizeof prefix);
    if (IsMappedByHeaders(reader.readable, id)) reader.readable = id;
  }
  return reader.Read(identity.build_id_address, prefix, sizeof prefix) &&
         prefix[0] == identity.build_id_prefix[0] &&
         prefix[1] == identity.build_id_prefix[1];
}

}  // namespace

bool IsLoadedAt(const ModuleIdentity& identity, uint64_t address,
                Pinned pinned) {
  if (HasFindObject()) {
    const std::optional<LoadedObject> object = FindLibrary(address);
    if (!object || object->placement != identity.placement) return false;
  }
  const uint64_t id = identity.build_id_address;
  if (CanLoadInPlace(pinned) &&
      id - identity.placement.header <=
          cpu::kMinPageSize - sizeof identity.build_id_prefix) [[likely]] {
    return LoadWord(id) == identity.build_id_prefix[0] &&
           LoadWord(id + 8) == identity.build_id_prefix[1];
  }
  if (id != 0) return HasBuildIdOf(identity, pinned);
  return identity.build_id_prefix[0] != 0 &&
         identity.build_id_prefix[0] == LoaderVersion();
}

MemoryReader ReaderOfLoaded(const Module& module, Pinned pinned) {
  return module.StaysLoaded(pinned) ? MemoryReader::InPlace() : CheckedReader();
}

bool DescribeLoaded(const LoadedObject& object, MemoryReader memory,
                    Module* module) {
  const WatchedReader reader = {memory};
  return Describe(object, MemoryReader::From(reader),
                  MemoryReader::From(reader), module) &&
         !reader.failed;
}

bool DescribeLoaded(const LoadedObject& object, Pinned pinned, Module* module) {
  const MixedReader headers = HeaderReader(object.placement, pinned);
  return Describe(
      object, MemoryReader::From(headers),
      CanLoadInPlace(pinned) ? MemoryReader::InPlace() : CheckedReader(),
      module);
}

}  // namespace unspool
