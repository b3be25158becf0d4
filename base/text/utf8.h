// Validates UTF-8 and recognises control characters. Signal-safe.
#ifndef UNSPOOL_BASE_TEXT_UTF8_H_
#define UNSPOOL_BASE_TEXT_UTF8_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace unspool {

struct Utf8Character {
  // 0 if the bytes are not valid UTF-8.
  size_t size = 0;
  char32_t code = 0;
};

constexpr Utf8Character FirstCharacter(std::string_view text) {
  if (text.empty()) return {};
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {1, lead};
  const size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < size) return {};
  char32_t code = lead & (0x7f >> size);
  for (size_t i = 1; i < size; ++i) {
    if ((text[i] & 0xc0) != 0x80) return {};
    code = code << 6 | (text[i] & 0x3f);
  }
  const char32_t lowest = size == 4 ? 0x10000 : size == 3 ? 0x800 : 0x80;
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < lowest || code > 0x10ffff || is_surrogate) return {};
  return {size, code};
}

// Whether it could steer a terminal, break a line or reorder the text.
constexpr bool IsControl(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) ||
         (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_TEXT_UTF8_H_
