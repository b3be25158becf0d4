// Lists this process's modules in a report, and says where each of its
// addresses lies. Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_OWN_MODULES_H_
#define UNSPOOL_CRASH_HANDLER_OWN_MODULES_H_

#include "base/os/mapped_file.h"
#include "crash/gather/report_builder.h"

namespace unspool::crash {

// Lists the loaded modules, and gives each Code its own.
void FindModules(ReportBuilder& builder);

// The same for a few codes that are no part of the report.
void FindModulesOf(std::span<Code> codes, Arena& arena);

// See FindModulePaths.
ModulePaths PathsOfModuleAt(const Code& code, Arena& arena);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_OWN_MODULES_H_
