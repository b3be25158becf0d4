#include "unwind/module_cfi.h"

#include "base/checked_memory.h"
#include "cfi/search_table.h"
#include "unwind/known_modules.h"
#include "unwind/module_file.h"

namespace unspool {

using cfi::RowLookup;

cfi::FrameSection::Layout EhFrameLayout(const Module& module) {
  return {.format = cfi::FrameFormat::kEhFrame,
          .start = module.eh_frame_start,
          .memory = CheckedCopier()};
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
    if (SearchModuleFile(&module) == 0 && module.StaysLoaded(pinned)) {
      RememberModule(module);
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
  const Copier memory = module.MemoryCopier(pinned);
  ByteSource header_bytes(module.eh_frame_hdr, memory);
  const cfi::SearchTable search_table(header_bytes);
  bytes_.emplace(module.eh_frame_bytes, memory);
  section_.emplace(*bytes_, EhFrameLayout(module));
  return cfi::FindFde(*section_, &search_table, address, &fde_);
}

RowLookup ModuleCfi::FindInDebugFrame(const Module& module, uint64_t address) {
  if (module.debug_frame.empty() || OpenModuleFile(module, &file_) != 0) {
    return RowLookup::kNotCovered;
  }
  bytes_.emplace(module.debug_frame, Copier::From(file_));
  section_.emplace(*bytes_, DebugFrameLayout(module));
  return cfi::FindFde(*section_, nullptr, address, &fde_);
}

}  // namespace unspool
