#include "unwind/module.h"

#include "base/auxv.h"
#include "base/byte_source.h"
#include "base/checked_memory.h"
#include "base/cpu.h"
#include "cfi/search_table.h"
#include "elf/image.h"

namespace unspool {
namespace {

constexpr uint64_t kStartUpCodeSize = 128;

// Without _dl_find_object, nothing says that an address is in a module at all.
bool CanLoadInPlace(Pinned pinned) {
  return pinned == Pinned::kYes && HasFindObject();
}

// Loads from `readable` in place, and from elsewhere through the kernel.
struct MixedReader {
  AddressRange readable;

  bool Read(uint64_t address, void* out, size_t size) const {
    return (readable.Contains(address, size) ? Copier::InPlace()
                                             : CheckedCopier())
        .Read(address, out, size);
  }
};

// Tells a part that could not be read from one that the module does not have.
struct WatchedReader {
  Copier memory;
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

// The part of a range of virtual addresses that is loaded and readable.
AddressRange LoadedPart(const elf::Image& image, uint64_t bias,
                        uint64_t address, uint64_t size) {
  const auto segment = image.LoadedSegmentAt(address);
  if (!segment) return {};
  return AddressRange::Sized(bias + segment->p_vaddr, segment->p_filesz)
      .Intersection(AddressRange::Sized(bias + address, size));
}

bool FindExtent(const elf::Image& image, Module* module) {
  const std::optional<Elf64_Phdr> first = image.SegmentOfHeader();
  if (!first) return false;
  module->bias = module->identity.placement.header - first->p_vaddr;
  for (uint64_t i = 0; const auto segment = image.Segment(i); ++i) {
    if (segment->p_type != PT_LOAD) continue;
    const auto range =
        AddressRange::Sized(module->bias + segment->p_vaddr, segment->p_memsz);
    module->mapping = module->mapping.Hull(range);
    if ((segment->p_flags & PF_X) == 0) continue;
    module->code_is_readable =
        module->code.empty() && (segment->p_flags & PF_R) != 0;
    module->code = module->code.Hull(range);
  }
  return true;
}

void FindBuildId(const elf::Image& image, ByteSource& bytes, Module* module) {
  for (uint64_t i = 0; const auto segment = image.Segment(i); ++i) {
    if (segment->p_type != PT_NOTE) continue;
    const AddressRange id = elf::FindBuildId(
        bytes,
        LoadedPart(image, module->bias, segment->p_vaddr, segment->p_filesz),
        segment->p_align);
    // Past a short ID, the prefix takes in bytes that are just as constant.
    if (!id.empty() &&
        bytes.Read(id.start, &module->identity.build_id_prefix)) {
      module->identity.build_id_address = id.start;
      module->build_id_size = id.size();
      return;
    }
  }
}

void FindEhFrame(const elf::Image& image, Copier memory, Module* module) {
  const auto header = image.FindSegment(PT_GNU_EH_FRAME);
  if (!header) return;
  const AddressRange header_range =
      LoadedPart(image, module->bias, header->p_vaddr, header->p_filesz);
  ByteSource header_bytes(header_range, memory);
  const uint64_t start = cfi::SearchTable(header_bytes).eh_frame_address();
  const auto segment = image.LoadedSegmentAt(start - module->bias);
  if (start == 0 || !segment) return;
  module->eh_frame_hdr = header_range;
  module->eh_frame_start = start;
  module->eh_frame_bytes =
      AddressRange::Sized(module->bias + segment->p_vaddr, segment->p_filesz);
}

// `segments` reads only what the program headers say is loaded.
bool Describe(const LoadedObject& object, Copier headers, Copier segments,
              Module* module) {
  const uint64_t header = object.placement.header;
  ByteSource bytes(kAllAddresses, headers);
  const std::optional<elf::Image> image = elf::Image::Open(bytes, header);
  *module = {.identity = {object.placement}};
  if (!image || !FindExtent(*image, module)) return false;

  module->permanent = IsLoadedAtStartUp(object);
  if (header == AuxiliaryValue(AT_BASE)) {
    module->start_up_code = AddressRange::Sized(
        module->bias + image->header().e_entry, kStartUpCodeSize);
  }
  FindBuildId(*image, bytes, module);
  FindEhFrame(*image, segments, module);
  return true;
}

// patchelf moves the build ID off the header's page. The program headers of the
// module that is there now say whether it is safe to load from its place.
[[gnu::noinline]] bool IsMappedByHeaders(AddressRange header_page,
                                         AddressRange wanted) {
  ByteSource bytes(header_page, Copier::InPlace());
  const auto image = elf::Image::Open(bytes, header_page.start);
  const auto first = image ? image->SegmentOfHeader() : std::nullopt;
  if (!first) return false;
  const uint64_t bias = header_page.start - first->p_vaddr;
  return LoadedPart(*image, bias, wanted.start - bias, wanted.size()) == wanted;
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

bool ModuleIdentity::IsLoadedAt(uint64_t address, Pinned pinned) const {
  if (HasFindObject()) {
    const std::optional<LoadedObject> object = FindLibrary(address);
    if (!object || object->placement != placement) return false;
  }
  if (CanLoadInPlace(pinned) && build_id_address - placement.header <=
                                    cpu::kMinPageSize - sizeof build_id_prefix)
      [[likely]] {
    return LoadWord(build_id_address) == build_id_prefix[0] &&
           LoadWord(build_id_address + 8) == build_id_prefix[1];
  }
  return build_id_address != 0 && HasBuildIdOf(*this, pinned);
}

Copier Module::MemoryCopier(Pinned pinned) const {
  return permanent || CanLoadInPlace(pinned) ? Copier::InPlace()
                                             : CheckedCopier();
}

bool DescribeModule(const LoadedObject& object, Copier memory, Module* module) {
  const WatchedReader reader = {memory};
  return Describe(object, Copier::From(reader), Copier::From(reader), module) &&
         !reader.failed;
}

bool DescribeModule(const LoadedObject& object, Pinned pinned, Module* module) {
  const MixedReader headers = HeaderReader(object.placement, pinned);
  return Describe(object, Copier::From(headers), Module().MemoryCopier(pinned),
                  module);
}

}  // namespace unspool
