// Calls what unspool_crash_set_hooks was given. Signal-safe, if that is.
#ifndef UNSPOOL_CRASH_CONTEXT_HOOKS_H_
#define UNSPOOL_CRASH_CONTEXT_HOOKS_H_

#include <unspool/crash.h>

#include <cstdint>
#include <span>

#include "crash/gather/report_builder.h"

namespace unspool::crash {

inline constexpr int64_t kHookLimitMs = 10000;

// `scratch` holds one fiber's frames at a time.
void ListFibers(ReportBuilder& builder, std::span<unspool_frame> scratch);

void PassReportOn(ReportBuilder& builder, bool is_full_text);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_CONTEXT_HOOKS_H_
