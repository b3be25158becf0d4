// unspool_prepare: builds a table for each loaded module that has none.
#include <unspool/unspool.h>

#include <cerrno>

#include "base/auxv.h"
#include "base/memory/checked_memory.h"
#include "base/memory/lazy_mapping.h"
#include "base/memory/pipe_reader.h"
#include "cfi/search_table.h"
#include "cfi/table_builder.h"
#include "unwind/modules/module_cfi.h"
#include "unwind/self/gdb_survey.h"
#include "unwind/self/inference_cache.h"
#include "unwind/self/known_modules.h"
#include "unwind/self/merged_table.h"
#include "unwind/self/module_list.h"
#include "unwind/self/module_snapshot.h"
#include "unwind/self/rule_cache.h"
#include "unwind/self/stacks/remembered_stacks.h"

namespace unspool {
namespace {

// Returns false if memory runs out.
bool BuildTables(ModuleSnapshot& snapshot) {
  const Module& module = snapshot.module();
  const cfi::SearchTable search_table(snapshot.eh_frame_hdr());
  cfi::FrameSection eh_frame(snapshot.eh_frame(),
                             EhFrameLayout(module, CheckedReader()));
  cfi::TableBuilder eh_frame_builder(module.code);
  // The interpreter serves a module that cannot have a table.
  if (!eh_frame_builder.AddSection(eh_frame, &search_table)) return true;
  const auto eh_frame_table = eh_frame_builder.Finish();

  cfi::FrameSection debug_frame(snapshot.debug_frame(),
                                DebugFrameLayout(module));
  cfi::TableBuilder debug_frame_builder(module.code);
  debug_frame_builder.AddSection(debug_frame, nullptr);
  const auto debug_frame_table = debug_frame_builder.Finish();

  return !eh_frame_table.empty() && !debug_frame_table.empty() &&
         AddToMergedTable(module, eh_frame_table, debug_frame_table);
}

// Returns 0 or an errno value.
int PrepareModule(const LinkMapEntry& listed, MemoryReader checked) {
  Module module;
  Module prepared;
  if (!DescribeLoaded(listed.object, checked, &module) || module.code.empty() ||
      !(listed.permanent || module.can_be_remembered()) ||
      LookUpMergedTable(module.code.start, Pinned::kNo, &prepared)) {
    return 0;
  }

  ModuleSnapshot snapshot;
  const int error = snapshot.Take(listed, checked);
  // EAGAIN means that the library is being loaded or unloaded. It is skipped.
  if (error != 0) return error == EAGAIN ? 0 : error;
  if (!BuildTables(snapshot)) return ENOMEM;
  // Rules that were cached earlier would go on checking their module slot.
  if (listed.permanent && !module.permanent) rule_cache.Forget(module.code);
  return 0;
}

// Captures cannot map these in a sandbox, but still work if a mapping fails.
void ReserveWalkCaches() {
  rule_cache.Reserve();
  ReserveKnownModules();
  ReserveInferenceCache();
  RememberedStacks::Reserve();
}

// A program that starts in a sandbox, as in a pod, may never call
// unspool_prepare. If the loader has mapped it, its filter allows mmap.
[[gnu::constructor]] void ReserveIfLoadedInSandbox() {
  if (AuxiliaryValue(AT_BASE) != 0 && !CaptureMayMap()) ReserveWalkCaches();
}

int Prepare() {
  PruneMergedTable();
  const PipeReader pipe;
  const MemoryReader checked = MemoryReader::From(pipe);
  ScratchVector<LinkMapEntry> objects;
  ListModules(checked, &objects);

  int result = objects.ok() ? 0 : ENOMEM;
  for (const LinkMapEntry& listed : objects) {
    if (const int error = PrepareModule(listed, checked)) result = error;
  }
  // The program may be about to enter a sandbox.
  ReserveWalkCaches();
  ReserveGdbCaches();
  return result;
}

}  // namespace
}  // namespace unspool

int unspool_prepare() { return unspool::Prepare(); }
