// A function's name, or its file's, in a table or a flame graph.
#ifndef UNSPOOL_PROFILE_FORMAT_SHOWN_NAME_H_
#define UNSPOOL_PROFILE_FORMAT_SHOWN_NAME_H_

#include <string>
#include <string_view>

#include "base/text/escaping.h"
#include "base/text/frame_line.h"
#include "base/text/short_name.h"

namespace unspool::profile {

inline std::string ShownName(std::string_view name) {
  char storage[kShorteningRoom];
  return Escaped(WantsFullText() ? name : ShortName(name, storage));
}

inline std::string ShownPath(std::string_view path) {
  char storage[kShorteningRoom];
  return Escaped(WantsFullText() ? path : TidyPath(path, storage));
}

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_FORMAT_SHOWN_NAME_H_
