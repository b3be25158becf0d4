// Saves a report as text and as JSON. Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_REPORT_FILES_H_
#define UNSPOOL_CRASH_HANDLER_REPORT_FILES_H_

#include <string_view>

#include "base/os/file.h"
#include "crash/gather/report_builder.h"
#include "crash/handler/settings.h"

namespace unspool::crash {

class ReportFiles {
 public:
  // Makes DIRECTORY/PROGRAM-crash-TIME-PID.txt and .json, or -dump-. Returns 0
  // or an errno value, and notes either in the report.
  int Create(const Settings& settings, ReportBuilder& builder);

  // Replaces each file atomically, or leaves it as it is.
  void Update(const Report& report) const;

 private:
  int OpenDirectory(const Settings& settings);
  int SaveBoth(std::string_view stem, const Report& report) const;

  File directory_;
  TextStyle style_;
  // The name without its extension.
  std::string_view stem_;
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_REPORT_FILES_H_
