// Turns the linkage names of C++ and Rust into what the programmer wrote. It
// allocates, and takes stack in proportion to the name: allow it 1 MiB.
#ifndef UNSPOOL_SYMBOLIZE_NAMES_DEMANGLER_H_
#define UNSPOOL_SYMBOLIZE_NAMES_DEMANGLER_H_

#include <cstddef>
#include <string>

namespace unspool::symbolize {

inline constexpr size_t kMaxMangledNameSize = 4096;

// Returns `function` itself if it is not mangled, is too long, or would be
// longer than kMaxDemangledSize.
std::string Demangled(const std::string& function);

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_NAMES_DEMANGLER_H_
