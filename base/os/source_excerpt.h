// Quotes the source of a frame. Signal-safe.
#ifndef UNSPOOL_BASE_OS_SOURCE_EXCERPT_H_
#define UNSPOOL_BASE_OS_SOURCE_EXCERPT_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "base/os/mapped_file.h"
#include "base/text/frame_line.h"

namespace unspool {

// How many frames of a stack get one.
inline constexpr int kExcerptsOfStack = 2;
inline constexpr size_t kExcerptRoom = 4096;

// What FrameLine::excerpt takes. Empty if the file is newer than the module's,
// or is not one that the module's owner may be taken to share: debug info can
// name any file. Only a file's first 8 MiB are searched. For generated code,
// which has no module, only LLVM's IR is quoted.
std::string_view ReadSourceExcerpt(const SourcePlace& place,
                                   const std::optional<ModulePaths>& module,
                                   std::span<char> storage);

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_SOURCE_EXCERPT_H_
