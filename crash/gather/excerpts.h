// Quotes the source where a report matters most. Signal-safe.
#ifndef UNSPOOL_CRASH_GATHER_EXCERPTS_H_
#define UNSPOOL_CRASH_GATHER_EXCERPTS_H_

#include "base/os/source_excerpt.h"
#include "base/text/library_code.h"
#include "crash/gather/report_builder.h"

namespace unspool::crash {

// For the throw sites and the first thread. paths_of(code) gives its module's
// ModulePaths.
template <typename PathsOf>
void AddSourceExcerpts(ReportBuilder& builder, PathsOf paths_of) {
  const auto add = [&](const Thread& stack) {
    int left = kExcerptsOfStack;
    for (Frame& frame : stack.frames) {
      const SourcePlace* const place = UserPlaceOf(LineOf(frame));
      if (place == nullptr) continue;
      const bool is_generated = frame.code->module == nullptr;
      if (is_generated && !place->file.ends_with(".ll")) continue;
      if (left-- == 0) return;
      char storage[kExcerptRoom];
      frame.excerpt = builder.arena.Keep(ReadSourceExcerpt(
          *place,
          is_generated ? std::nullopt : std::optional(paths_of(*frame.code)),
          storage));
    }
  };
  for (const Exception& exception : builder.report.exceptions)
    add(exception.throw_site);
  if (!builder.report.threads.empty()) add(builder.report.threads[0]);
}

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_GATHER_EXCERPTS_H_
