// The environment. Signal-safe, as long as nobody is changing it.
#ifndef UNSPOOL_BASE_ENVIRONMENT_H_
#define UNSPOOL_BASE_ENVIRONMENT_H_

#include <cstdlib>
#include <string_view>

namespace unspool {

// Empty if it is unset. A NUL follows it.
inline std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// The same, but empty in a setuid program, which must not take paths from it.
inline std::string_view TrustedVariable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

// Folders of debug files, with colons between them.
inline constexpr char kDebugDirectoriesVariable[] = "UNSPOOL_DEBUG_DIRS";
// If it is 1, text for people has nothing shortened or folded.
inline constexpr char kFullTextVariable[] = "UNSPOOL_FULL_TEXT";

}  // namespace unspool

#endif  // UNSPOOL_BASE_ENVIRONMENT_H_
