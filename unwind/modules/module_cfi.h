// Interprets a module's CFI on the spot. Signal-safe.
#ifndef UNSPOOL_UNWIND_MODULES_MODULE_CFI_H_
#define UNSPOOL_UNWIND_MODULES_MODULE_CFI_H_

#include <cstdint>
#include <optional>

#include "base/memory/byte_source.h"
#include "base/os/file.h"
#include "cfi/find_row.h"
#include "cfi/frame_section.h"
#include "cfi/row.h"
#include "unwind/address_space.h"

namespace unspool {

// `memory` serves the pointers that .eh_frame gives indirectly.
cfi::FrameSection::Layout EhFrameLayout(const Module& module,
                                        MemoryReader memory);
cfi::FrameSection::Layout DebugFrameLayout(const Module& module);

// Fills in the sections that only the file's section headers name, and sets
// `file_searched`. A missing file has none. If the process is short of
// descriptors or memory, returns that errno value and leaves the flag unset.
int SearchModuleFile(AddressSpace& space, Module* module);

// A row, and the section that its expressions lie in.
class ModuleCfi {
 public:
  explicit ModuleCfi(AddressSpace& space) : space_(space) {}

  // Tries .eh_frame, then .debug_frame. May search the module's file first, and
  // then updates `module`.
  cfi::RowLookup FindRow(Module& module, uint64_t address, Pinned pinned);

  // These are valid after a row was found.
  const cfi::Row& row() const { return row_; }
  AddressRange function() const { return fde_.code; }
  const cfi::FrameSection* section() const {
    return section_ ? &*section_ : nullptr;
  }
  bool came_from_file() const { return file_.descriptor() >= 0; }

 private:
  // These two find the FDE.
  cfi::RowLookup FindInEhFrame(const Module& module, uint64_t address,
                               Pinned pinned);
  cfi::RowLookup FindInDebugFrame(const Module& module, uint64_t address);

  AddressSpace& space_;
  File file_;
  std::optional<ByteSource> bytes_;
  std::optional<cfi::FrameSection> section_;
  cfi::Fde fde_;
  cfi::Row row_;
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_MODULES_MODULE_CFI_H_
