// unspool_prepare: builds a table for each loaded module that has none.
#include <unspool/unspool.h>

#include <cerrno>

#include "base/address_cache.h"
#include "base/auxv.h"
#include "base/lazy_mapping.h"
#include "base/pipe_copier.h"
#include "cfi/search_table.h"
#include "cfi/table_builder.h"
#include "unwind/gdb_code.h"
#include "unwind/known_modules.h"
#include "unwind/merged_table.h"
#include "unwind/module_cfi.h"
#include "unwind/module_list.h"
#include "unwind/module_snapshot.h"
#include "unwind/walk_memory.h"

namespace unspool {
namespace {

// Returns false if memory runs out.
bool BuildTables(ModuleSnapshot& snapshot) {
  const Module& module = snapshot.module();
  const cfi::SearchTable search_table(snapshot.eh_frame_hdr());
  cfi::FrameSection eh_frame(snapshot.eh_frame(), EhFrameLayout(module));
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
int PrepareModule(const ListedModule& listed, Copier checked) {
  Module module;
  Module prepared;
  if (!DescribeModule(listed.object, checked, &module) || module.code.empty() ||
      !(listed.permanent || module.can_be_remembered()) ||
      LookUpMergedTable(module.code.start, Pinned::kNo, &prepared)) {
    return 0;
  }

  ModuleSnapshot snapshot;
  const int error = snapshot.Take(listed, checked);
  // A library that is coming or going is not one of those that are loaded now.
  if (error != 0) return error == EAGAIN ? 0 : error;
  if (!BuildTables(snapshot)) return ENOMEM;
  // Rules that were cached earlier would go on checking their owner.
  if (listed.permanent && !module.permanent) rule_cache.Forget(module.code);
  return 0;
}

// Captures cannot map these in a sandbox. They work without any that fails.
void ReserveWalkCaches() {
  rule_cache.Reserve();
  ReserveKnownModules();
  WalkMemory::Reserve();
}

// A program that starts in a sandbox, as in a pod, may never call
// unspool_prepare. If the loader has mapped it, its filter allows mmap.
[[gnu::constructor]] void ReserveIfLoadedInSandbox() {
  if (AuxiliaryValue(AT_BASE) != 0 && !CaptureMayMap()) ReserveWalkCaches();
}

int Prepare() {
  PruneMergedTable();
  const PipeCopier pipe;
  const Copier checked = Copier::From(pipe);
  ScratchVector<ListedModule> objects;
  ListModules(checked, &objects);

  int result = objects.ok() ? 0 : ENOMEM;
  for (const ListedModule& listed : objects) {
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
