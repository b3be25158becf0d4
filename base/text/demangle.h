// Turns C++ linkage names into what the programmer wrote. Signal-safe, but
// GCC's demangler takes stack in proportion to the name: allow it 512 KiB.
#ifndef UNSPOOL_BASE_TEXT_DEMANGLE_H_
#define UNSPOOL_BASE_TEXT_DEMANGLE_H_

#include <cstddef>
#include <span>
#include <string_view>

namespace unspool {

// Room for any name that people would read.
inline constexpr size_t kMaxDemangledSize = 16 << 10;

// Returns the name in `out`, or `name` itself if it is not mangled, has over
// 1,024 bytes, or would not fit.
std::string_view Demangle(std::string_view name, std::span<char> out);

}  // namespace unspool

#endif  // UNSPOOL_BASE_TEXT_DEMANGLE_H_
