// Interprets a module's CFI on the spot. Signal-safe.
#ifndef UNSPOOL_UNWIND_MODULE_CFI_H_
#define UNSPOOL_UNWIND_MODULE_CFI_H_

#include <cstdint>
#include <optional>

#include "base/byte_source.h"
#include "base/file.h"
#include "cfi/find_row.h"
#include "cfi/frame_section.h"
#include "cfi/row.h"
#include "unwind/module.h"

namespace unspool {

cfi::FrameSection::Layout EhFrameLayout(const Module& module);
cfi::FrameSection::Layout DebugFrameLayout(const Module& module);

// A row, and the section that its expressions lie in.
class ModuleCfi {
 public:
  // Tries .eh_frame, then .debug_frame. May search the module's file first, and
  // then updates `module`.
  cfi::RowLookup FindRow(Module& module, uint64_t address, Pinned pinned);

  // These are valid after a row was found.
  const cfi::Row& row() const { return row_; }
  const cfi::FrameSection* section() const {
    return section_ ? &*section_ : nullptr;
  }
  bool came_from_file() const { return file_.descriptor() >= 0; }

 private:
  // These two find the FDE.
  cfi::RowLookup FindInEhFrame(const Module& module, uint64_t address,
                               Pinned pinned);
  cfi::RowLookup FindInDebugFrame(const Module& module, uint64_t address);

  File file_;
  std::optional<ByteSource> bytes_;
  std::optional<cfi::FrameSection> section_;
  cfi::Fde fde_;
  cfi::Row row_;
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_MODULE_CFI_H_
