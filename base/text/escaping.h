// TextWriter::Escaped for strings, and its inverse. Not signal-safe.
#ifndef UNSPOOL_BASE_TEXT_ESCAPING_H_
#define UNSPOOL_BASE_TEXT_ESCAPING_H_

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/text/text_writer.h"

namespace unspool {

// With each byte of a control character or of invalid UTF-8 as \xNN.
inline std::string Escaped(std::string_view text) {
  std::string escaped;
  TextWriter(&escaped).Escaped(text);
  return escaped;
}

inline std::string Unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    uint8_t byte = 0;
    const bool is_escape =
        text.size() >= 4 && text.starts_with("\\x") &&
        std::from_chars(text.data() + 2, text.data() + 4, byte, 16).ptr ==
            text.data() + 4;
    plain += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 4 : 1);
  }
  return plain;
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_TEXT_ESCAPING_H_
