// Not signal-safe.
#ifndef UNSPOOL_BASE_UNESCAPE_H_
#define UNSPOOL_BASE_UNESCAPE_H_

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

namespace unspool {

// Undoes TextWriter::Escaped.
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

#endif  // UNSPOOL_BASE_UNESCAPE_H_
