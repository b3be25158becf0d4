#include "unwind/modules/module_cfi.h"

#include "base/cpu.h"
#include "cfi/search_table.h"
#include "elf/image.h"

namespace unspool {

namespace {

GoSections FindGoSections(const elf::Image& image, const Module& module) {
  const auto offset_of = [&](const char* name) -> uint32_t {
    const auto section = image.FindSection(name);
    const uint64_t offset =
        section ? module.bias + section->sh_addr - module.mapping.start : 0;
    return offset <= UINT32_MAX ? offset : 0;
  };
  // Frames are stepped by the table only where calls push their return address.
  if (!cpu::kCallPushes || offset_of(".go.buildinfo") == 0) return {};
  const uint32_t table = offset_of(".gopclntab");
  return {table != 0 ? table : offset_of(".data.rel.ro.gopclntab"),
          offset_of(".go.module")};
}

[[gnu::noinline]] void ReadSections(const File& file, Module* module) {
  ByteSource bytes(file.extent(), MemoryReader::From(file));
  const auto image = elf::Image::Open(bytes, 0);
  if (!image) return;
  module->go = FindGoSections(*image, *module);
  // Go's .debug_frame is wrong wherever Go changes stacks.
  if (const auto section = image->FindSection(".debug_frame");
      section && module->go.table == 0) {
    module->debug_frame = image->ContentsOf(*section);
  }

  if (module->eh_frame_start != 0) return;
  const auto section = image->FindSection(".eh_frame");
  const auto segment =
      section ? image->LoadedSegmentAt(section->sh_addr) : std::nullopt;
  if (!segment) return;
  module->eh_frame_start = module->bias + section->sh_addr;
  module->eh_frame_bytes =
      AddressRange::Sized(module->eh_frame_start, section->sh_size)
          .Intersection(AddressRange::Sized(module->bias + segment->p_vaddr,
                                            segment->p_filesz))
          .Intersection(module->mapping);
}

}  // namespace

using cfi::RowLookup;

int SearchModuleFile(AddressSpace& space, Module* module) {
  File file;
  const int error = space.OpenModuleFile(*module, &file);
  if (IsShortage(error)) return error;
  if (error == 0) ReadSections(file, module);
  module->file_searched = true;
  return 0;
}

cfi::FrameSection::Layout EhFrameLayout(const Module& module,
                                        MemoryReader memory) {
  return {.format = cfi::FrameFormat::kEhFrame,
          .start = module.eh_frame_start,
          .memory = memory};
}

cfi::FrameSection::Layout DebugFrameLayout(const Module& module) {
  return {.format = cfi::FrameFormat::kDebugFrame,
          .start = module.debug_frame.start,
          .bias = module.bias};
}

RowLookup ModuleCfi::FindRow(Module& module, uint64_t address, Pinned pinned) {
  RowLookup lookup = FindInEhFrame(module, address, pinned);
  if (lookup == RowLookup::kNotCovered && !module.file_searched) {
    const bool had_eh_frame = module.eh_frame_start != 0;
    if (SearchModuleFile(space_, &module) == 0 && module.StaysLoaded(pinned)) {
      space_.RememberModule(module);
    }
    if (!had_eh_frame) lookup = FindInEhFrame(module, address, pinned);
  }
  if (lookup == RowLookup::kNotCovered) {
    lookup = FindInDebugFrame(module, address);
  }
  if (lookup != RowLookup::kFound) return lookup;
  return cfi::FindRowInFde(*section_, fde_, address, &row_);
}

// Not inlined, so that its locals are off the stack during the rest.
[[gnu::noinline]] RowLookup ModuleCfi::FindInEhFrame(const Module& module,
                                                     uint64_t address,
                                                     Pinned pinned) {
  if (module.eh_frame_start == 0) return RowLookup::kNotCovered;
  const MemoryReader memory = space_.ReaderOf(module, pinned);
  ByteSource header_bytes(module.eh_frame_hdr, memory);
  const cfi::SearchTable search_table(header_bytes);
  bytes_.emplace(module.eh_frame_bytes, memory);
  section_.emplace(*bytes_, EhFrameLayout(module, space_.memory()));
  return cfi::FindFde(*section_, &search_table, address, &fde_);
}

RowLookup ModuleCfi::FindInDebugFrame(const Module& module, uint64_t address) {
  if (module.debug_frame.empty() ||
      space_.OpenModuleFile(module, &file_) != 0) {
    return RowLookup::kNotCovered;
  }
  bytes_.emplace(module.debug_frame, MemoryReader::From(file_));
  section_.emplace(*bytes_, DebugFrameLayout(module));
  return cfi::FindFde(*section_, nullptr, address, &fde_);
}

}  // namespace unspool
