// unspool_prepare: builds a table for each loaded module that has none.
#include <unspool/unspool.h>

#include <cerrno>
#include <optional>

#include "base/address_cache.h"
#include "base/pipe_copier.h"
#include "cfi/search_table.h"
#include "cfi/table_builder.h"
#include "unwind/merged_table.h"
#include "unwind/module_cfi.h"
#include "unwind/module_file.h"
#include "unwind/module_list.h"

namespace unspool {
namespace {

// Every int that is returned here is 0 or an errno value.

// The parsers are quickest on bytes that lie in memory, so fetch them at once.
class LocalBytes {
 public:
  int Fetch(AddressRange range, Copier original) {
    if (original.in_place() || range.empty()) {
      source_.emplace(range, original);
      return 0;
    }
    if (!copy_.Resize(range.size())) return ENOMEM;
    if (!original.Read(range.start, copy_.begin(), copy_.size())) return EIO;
    source_.emplace(copy_.bytes(), range.start);
    return 0;
  }

  ByteSource& source() { return *source_; }

 private:
  ScratchVector<uint8_t> copy_;
  std::optional<ByteSource> source_;
};

int AddEhFrame(const Module& module, Copier memory, cfi::TableBuilder* table) {
  if (module.eh_frame_start == 0) return 0;
  LocalBytes header;
  LocalBytes entries;
  if (const int error = header.Fetch(module.eh_frame_hdr, memory)) return error;
  // What precedes .eh_frame in its segment can be all of the code.
  if (const int error = entries.Fetch(module.eh_frame_bytes.Intersection(
                                          {module.eh_frame_start, UINT64_MAX}),
                                      memory)) {
    return error;
  }
  const cfi::SearchTable search_table(header.source());
  cfi::FrameSection section(entries.source(), EhFrameLayout(module));
  table->AddSection(section, &search_table);
  return 0;
}

int AddDebugFrame(const Module& module, cfi::TableBuilder* table) {
  if (module.debug_frame.empty()) return 0;
  File file;
  LocalBytes entries;
  if (const int error = OpenModuleFile(module, &file)) return error;
  if (const int error = entries.Fetch(module.debug_frame, Copier::From(file)))
    return error;
  cfi::FrameSection section(entries.source(), DebugFrameLayout(module));
  table->AddSection(section, nullptr);
  return 0;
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
