// Names and paths as a person would write them. Signal-safe.
#ifndef UNSPOOL_BASE_TEXT_SHORT_NAME_H_
#define UNSPOOL_BASE_TEXT_SHORT_NAME_H_

#include <cstddef>
#include <span>
#include <string_view>

namespace unspool {

inline constexpr size_t kShortNameSize = 120;
// What the functions below need. A longer result is not worth having.
inline constexpr size_t kShorteningRoom = 1024;

// A demangled name with std::string and its kin, and without default template
// arguments or ABI tags. If that is longer than kShortNameSize, it loses its
// return type, then inner template arguments, parameters and outer scopes,
// until it fits. The function's own name is never cut.
std::string_view ShortName(std::string_view name, std::span<char> storage);

// Without return type, template arguments, parameters or a clone's suffix.
std::string_view BareName(std::string_view name, std::span<char> storage);

// What follows a function's return type, if it has one.
std::string_view WithoutReturnType(std::string_view name);

// Without /proc/self/cwd, "." and "folder/..".
std::string_view TidyPath(std::string_view path, std::span<char> storage);

inline std::string_view BaseName(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_TEXT_SHORT_NAME_H_
