// What unspool_annotate and unspool_annotate_thread have set. Signal-safe.
#ifndef UNSPOOL_CRASH_CONTEXT_ANNOTATIONS_H_
#define UNSPOOL_CRASH_CONTEXT_ANNOTATIONS_H_

#include "crash/gather/report_builder.h"

namespace unspool::crash {

void AddProcessAnnotations(ReportBuilder& builder);
void AddThreadAnnotations(ReportBuilder& builder);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_CONTEXT_ANNOTATIONS_H_
