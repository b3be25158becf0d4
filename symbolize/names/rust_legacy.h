// The names that rustc has long given: those of C++, with escapes and a hash.
// LLVM leaves both in.
#ifndef UNSPOOL_SYMBOLIZE_NAMES_RUST_LEGACY_H_
#define UNSPOOL_SYMBOLIZE_NAMES_RUST_LEGACY_H_

#include <string>
#include <string_view>

namespace unspool::symbolize {

// Without the hash. Empty for any other name.
std::string DemangleLegacyRust(std::string_view name);

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_NAMES_RUST_LEGACY_H_
