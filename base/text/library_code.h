// Tells the user's own code from that of the C and C++ runtimes. Signal-safe.
#ifndef UNSPOOL_BASE_TEXT_LIBRARY_CODE_H_
#define UNSPOOL_BASE_TEXT_LIBRARY_CODE_H_

#include <string_view>

#include "base/text/frame_line.h"

namespace unspool {

// libc, the loader, a C++ runtime or unspool itself.
bool IsRuntimeModule(std::string_view path);

bool IsLibraryCode(const SourcePlace& place, std::string_view module_path);

// The innermost place that has a line and is not library code, or null.
const SourcePlace* UserPlaceOf(const FrameLine& frame);

}  // namespace unspool

#endif  // UNSPOOL_BASE_TEXT_LIBRARY_CODE_H_
