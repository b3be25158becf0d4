// The scheme is in rustc_symbol_mangling/src/legacy.rs, of Rust's compiler.
#include "symbolize/names/rust_legacy.h"

#include <charconv>
#include <cstdint>
#include <utility>
#include <vector>

namespace unspool::symbolize {
namespace {

constexpr std::pair<std::string_view, char> kRustEscapes[] = {
    {"SP", '@'}, {"BP", '*'}, {"RF", '&'}, {"LT", '<'},
    {"GT", '>'}, {"LP", '('}, {"RP", ')'}, {"C", ','}};

void AppendUtf8(uint32_t code, std::string& text) {
  const int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  const uint32_t lead = trailing == 0 ? 0 : 0xff80 >> trailing;
  text += static_cast<char>(lead | code >> 6 * trailing);
  for (int i = trailing; i-- > 0;)
    text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

// `escape` lay between two dollar signs.
bool AppendEscape(std::string_view escape, std::string& text) {
  for (const auto& [letters, character] : kRustEscapes) {
    if (escape != letters) continue;
    text += character;
    return true;
  }
  uint32_t code = 0;
  const char* const end = escape.data() + escape.size();
  if (!escape.starts_with('u') ||
      std::from_chars(escape.data() + 1, end, code, 16).ptr != end ||
      code == 0 || code > 0x10ffff)
    return false;
  AppendUtf8(code, text);
  return true;
}

bool AppendRustPart(std::string_view part, std::string& text) {
  if (part.starts_with("_$")) part.remove_prefix(1);
  while (!part.empty()) {
    size_t size = 1;
    if (part.starts_with("..")) {
      text += "::";
      size = 2;
    } else if (part[0] != '$') {
      text += part[0];
    } else {
      size = part.find('$', 1) + 1;
      if (size == 0 || !AppendEscape(part.substr(1, size - 2), text))
        return false;
    }
    part.remove_prefix(size);
  }
  return true;
}

bool IsRustHash(std::string_view part) {
  return part.size() == 17 && part[0] == 'h' &&
         part.find_first_not_of("0123456789abcdef", 1) ==
             std::string_view::npos;
}

}  // namespace

std::string DemangleLegacyRust(std::string_view name) {
  if (!name.starts_with("_ZN")) return "";
  name.remove_prefix(3);
  std::vector<std::string_view> parts;
  while (!name.starts_with('E')) {
    size_t size = 0;
    name.remove_prefix(
        std::from_chars(name.data(), name.data() + name.size(), size).ptr -
        name.data());
    if (size == 0 || size > name.size()) return "";
    parts.push_back(name.substr(0, size));
    name.remove_prefix(size);
  }
  const std::string_view suffix = name.substr(1);
  if (parts.size() < 2 || !IsRustHash(parts.back()) ||
      !(suffix.empty() || suffix[0] == '.'))
    return "";
  parts.pop_back();
  std::string text;
  for (const std::string_view part : parts) {
    if (!text.empty()) text += "::";
    if (!AppendRustPart(part, text)) return "";
  }
  // As LLVM shows that of a v0 name.
  if (!suffix.empty()) text.append(" (").append(suffix).append(")");
  return text;
}

}  // namespace unspool::symbolize
