#include "unwind/modules/describe.h"

#include "base/memory/byte_source.h"
#include "cfi/search_table.h"
#include "elf/notes.h"

namespace unspool {
namespace {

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

void FindBuildId(const elf::Image& image, Module* module) {
  const AddressRange id = elf::FindLoadedBuildId(image, module->bias);
  // If the ID is shorter than the prefix, the bytes after it are read too. They
  // are constant as well.
  if (!id.empty() &&
      image.bytes().Read(id.start, &module->identity.build_id_prefix)) {
    module->identity.build_id_address = id.start;
    module->build_id_size = id.size();
  }
}

void FindEhFrame(const elf::Image& image, MemoryReader memory, Module* module) {
  const auto header = image.FindSegment(PT_GNU_EH_FRAME);
  if (!header) return;
  const AddressRange header_range =
      image.LoadedPart(module->bias, header->p_vaddr, header->p_filesz);
  ByteSource header_bytes(header_range, memory);
  const uint64_t start = cfi::SearchTable(header_bytes).eh_frame_address();
  const auto segment = image.LoadedSegmentAt(start - module->bias);
  if (start == 0 || !segment) return;
  module->eh_frame_hdr = header_range;
  module->eh_frame_start = start;
  module->eh_frame_bytes =
      AddressRange::Sized(module->bias + segment->p_vaddr, segment->p_filesz);
}

}  // namespace

bool DescribeModule(const Placement& placement, MemoryReader headers,
                    MemoryReader segments, Module* module) {
  constexpr uint64_t kStartUpCodeSize = 128;
  ByteSource bytes(kAllAddresses, headers);
  const std::optional<elf::Image> image =
      elf::Image::Open(bytes, placement.header);
  *module = {.identity = {placement}};
  if (!image || !FindExtent(*image, module)) return false;
  module->start_up_code = AddressRange::Sized(
      module->bias + image->header().e_entry, kStartUpCodeSize);
  FindBuildId(*image, module);
  FindEhFrame(*image, segments, module);
  return true;
}

}  // namespace unspool
