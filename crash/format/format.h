// What the writers and the readers of reports agree on. docs/crash-format.md
// describes both forms. Readers of later releases must take every version.
#ifndef UNSPOOL_CRASH_FORMAT_FORMAT_H_
#define UNSPOOL_CRASH_FORMAT_FORMAT_H_

#include <cstdint>
#include <string_view>

namespace unspool::crash {

inline constexpr uint64_t kFormatVersion = 1;

// The first line is "*** Crash report" or "*** Thread dump", this, the version
// and ") ***".
inline constexpr std::string_view kTextTitleEnd = " (unspool format ";
inline constexpr std::string_view kTextModules =
    "Modules (load address, build ID, path):";
inline constexpr std::string_view kTextEnd = "*** End of report ***";

inline constexpr std::string_view kJsonFormatName = "unspool-report";

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_FORMAT_FORMAT_H_
