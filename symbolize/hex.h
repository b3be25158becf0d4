// Bytes as hexadecimal digits, as build IDs are written.
#ifndef UNSPOOL_SYMBOLIZE_HEX_H_
#define UNSPOOL_SYMBOLIZE_HEX_H_

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/text/text_writer.h"

namespace unspool::symbolize {

inline std::string HexOf(std::string_view bytes) {
  std::string hex;
  TextWriter(&hex).HexBytes(bytes);
  return hex;
}

// Empty unless all of it is pairs of digits.
inline std::string BytesOfHex(std::string_view hex) {
  std::string bytes;
  for (uint8_t byte = 0;
       hex.size() >= 2 &&
       std::from_chars(hex.data(), hex.data() + 2, byte, 16).ptr ==
           hex.data() + 2;
       hex.remove_prefix(2))
    bytes += static_cast<char>(byte);
  return hex.empty() ? bytes : "";
}

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_HEX_H_
