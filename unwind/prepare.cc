// unspool_prepare: builds a table for each loaded module that has none.
#include <unspool/unspool.h>

#include <cerrno>

#include "base/address_cache.h"
#include "base/mirror.h"
#include "base/pipe_copier.h"
#include "cfi/search_table.h"
#include "cfi/table_builder.h"
#include "unwind/merged_table.h"
#include "unwind/module_cfi.h"
#include "unwind/module_file.h"
#include "unwind/module_list.h"

namespace unspool {
namespace {

// All of these return 0 or an errno value.

int ErrorOf(const Mirror& mirror) {
  if (mirror.out_of_memory()) return ENOMEM;
  return mirror.failed_to_fetch() ? EIO : 0;
}

int AddEhFrame(const Module& module, Copier memory, cfi::TableBuilder* table) {
  if (module.eh_frame_start == 0) return 0;
  const Mirror header(module.eh_frame_hdr, memory);
  const Mirror entries(module.eh_frame_bytes, memory);
  ByteSource header_bytes(module.eh_frame_hdr, header.copier());
  ByteSource entry_bytes(module.eh_frame_bytes, entries.copier());
  const cfi::SearchTable search_table(header_bytes);
  cfi::FrameSection section(entry_bytes, EhFrameLayout(module));
  table->AddSection(section, &search_table);
  return ErrorOf(header) != 0 ? ErrorOf(header) : ErrorOf(entries);
}

int AddDebugFrame(const Module& module, cfi::TableBuilder* table) {
  if (module.debug_frame.empty()) return 0;
  File file;
  if (const int error = OpenModuleFile(module, &file)) return error;
  const Mirror entries(module.debug_frame, Copier::From(file));
  ByteSource bytes(module.debug_frame, entries.copier());
  cfi::FrameSection section(bytes, DebugFrameLayout(module));
  table->AddSection(section, nullptr);
  return ErrorOf(entries);
}

int BuildTables(Module& module, Copier checked) {
  cfi::TableBuilder eh_frame(module.code);
  cfi::TableBuilder debug_frame(module.code);
  int error = SearchModuleFile(&module);
  if (error == 0) {
    error = AddEhFrame(module, module.permanent ? Copier::InPlace() : checked,
                       &eh_frame);
  }
  if (error == 0) error = AddDebugFrame(module, &debug_frame);

  // It may have been closed, or even replaced, while it was being read.
  if (!module.permanent &&
      !module.identity.IsLoadedAt(module.code.start, Pinned::kNo)) {
    return 0;
  }
  if (error != 0) return error;
  const auto eh_frame_table = eh_frame.Finish();
  const auto debug_frame_table = debug_frame.Finish();
  return !eh_frame_table.empty() && !debug_frame_table.empty() &&
                 AddToMergedTable(module, eh_frame_table, debug_frame_table)
             ? 0
             : ENOMEM;
}

// A library that is closed and opened again during the build passes for having
// been there all along, except that some of it could not be read.
int BuildTablesPatiently(const Module& module, Copier checked) {
  constexpr int kMaxAttempts = 4;
  int error = EIO;
  for (int attempt = 0; attempt < kMaxAttempts && error == EIO; ++attempt) {
    Module searched = module;
    error = BuildTables(searched, checked);
  }
  return error;
}

bool HasTable(const Module& module) {
  Module found;
  return LookUpMergedTable(module.code.start, Pinned::kNo, &found).has_value();
}

int Prepare() {
  PruneMergedTable();
  const PipeCopier pipe;
  const Copier checked = Copier::From(pipe);
  ScratchVector<ListedObject> objects;
  ListLoadedObjects(checked, &objects);

  int result = objects.ok() ? 0 : ENOMEM;
  for (const ListedObject& listed : objects) {
    Module module;
    if (!DescribeModule(listed.object, checked, &module)) continue;
    const bool newly_permanent = listed.permanent && !module.permanent;
    module.permanent |= listed.permanent;
    if (!module.can_be_remembered() || module.code.empty() ||
        HasTable(module)) {
      continue;
    }
    if (const int error = BuildTablesPatiently(module, checked)) result = error;
    // Rules that were cached earlier would go on checking their owner.
    if (newly_permanent) rule_cache.Forget(module.code);
  }
  return result;
}

}  // namespace
}  // namespace unspool

int unspool_prepare() { return unspool::Prepare(); }
