// It works on text, so that it serves both demanglers, and names that were
// stored. Brackets that do not pair are plain characters.
#include "base/text/short_name.h"

#include <algorithm>

#include "base/text/text_writer.h"

namespace unspool {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr int kMaxNesting = 12;
constexpr std::string_view kAnonymous = "(anonymous namespace)";

// substr could throw.
std::string_view From(std::string_view text, size_t start) {
  text.remove_prefix(std::min(start, text.size()));
  return text;
}
std::string_view Before(std::string_view text, size_t end) {
  return {text.data(), std::min(end, text.size())};
}

bool IsInWord(char next) {
  return next == '_' || (next >= '0' && next <= '9') ||
         ((next | 0x20) >= 'a' && (next | 0x20) <= 'z');
}

// A word, a bracket that is none, as in operator<< or ->, or one character.
std::string_view FirstToken(std::string_view text) {
  if (text.starts_with(kAnonymous)) return kAnonymous;
  if (text.starts_with("->")) return "->";
  size_t size = 0;
  while (size < text.size() && IsInWord(text[size])) ++size;
  if (Before(text, size) == "operator") {
    for (const std::string_view sign :
         {"()", "<=>", "<<", ">>", "->", "<", ">"}) {
      if (From(text, size).starts_with(sign))
        return Before(text, size + sign.size());
    }
  }
  return Before(text, std::max<size_t>(size, 1));
}

// The brackets that `text` starts with and all between them, or else a token.
std::string_view FirstPiece(std::string_view text) {
  const std::string_view first = FirstToken(text);
  if (first != "<" && first != "(") return first;
  int angles = 0;
  int parentheses = 0;
  for (size_t size = 0; size < text.size();) {
    const std::string_view token = FirstToken(From(text, size));
    size += token.size();
    parentheses += int{token == "("} - int{token == ")"};
    // Within parentheses these may be comparisons.
    if (parentheses == 0) angles += int{token == "<"} - int{token == ">"};
    if (parentheses < 0) break;
    if (angles == 0 && parentheses == 0) return Before(text, size);
  }
  return first;
}

bool IsGroup(std::string_view piece, char bracket) {
  return piece.size() > 1 && piece[0] == bracket && piece != kAnonymous;
}

std::string_view Inside(std::string_view group) {
  std::string_view inside = From(Before(group, group.size() - 1), 1);
  if (inside.ends_with(' ')) inside.remove_suffix(1);
  return inside;
}

// Where `wanted` is, outside brackets.
size_t FindOutside(std::string_view text, std::string_view wanted) {
  // Each bracket without a partner costs a search to the end.
  int strays = 0;
  for (size_t at = 0; at < text.size() && strays < kMaxNesting;) {
    if (From(text, at).starts_with(wanted)) return at;
    const std::string_view piece = FirstPiece(From(text, at));
    strays += int{piece == "<" || piece == "("};
    at += piece.size();
  }
  return kNone;
}

// What follows "std::" and its inline namespace. Empty for any other name.
std::string_view InStd(std::string_view name) {
  for (const std::string_view scope :
       {"std::__cxx11::", "std::__1::", "std::"}) {
    if (name.starts_with(scope)) return From(name, scope.size());
  }
  return {};
}

// How many arguments a template of std needs, or 0 if it is not known.
int RequiredArguments(std::string_view name) {
  if (name.starts_with("unordered_")) name = From(name, sizeof "unordered");
  if (name == "map" || name == "multimap") return 2;
  for (const std::string_view known :
       {"vector", "deque", "list", "forward_list", "set", "multiset",
        "unique_ptr"}) {
    if (name == known) return 1;
  }
  return name.starts_with("basic_") ? 1 : 0;
}

bool IsDefault(std::string_view argument, std::string_view first) {
  const std::string_view name = FirstToken(InStd(argument));
  const std::string_view group = From(InStd(argument), name.size());
  if (!IsGroup(group, '<')) return false;
  if (name == "allocator") return true;
  return Inside(group) == first &&
         (name == "char_traits" || name == "less" || name == "hash" ||
          name == "equal_to" || name == "default_delete");
}

std::string_view WithoutDefaults(std::string_view arguments, int required) {
  if (required == 0) return arguments;
  const std::string_view first =
      Before(arguments, FindOutside(arguments, ", "));
  size_t kept = 0;
  for (size_t start = 0; start < arguments.size(); --required) {
    const std::string_view rest = From(arguments, start);
    const std::string_view argument = Before(rest, FindOutside(rest, ", "));
    if (required > 0 || !IsDefault(argument, first))
      kept = start + argument.size();
    start += argument.size() + 2;
  }
  return Before(arguments, kept);
}

struct Detail {
  // How many levels of template arguments are shown.
  int depth;
  bool has_parameters;
  std::string_view elision = "...";
};

// Recurses at most kMaxNesting deep, and stops when `out` is full.
void Shorten(std::string_view text, Detail detail, int nesting,
             BoundedText& out) {
  while (!text.empty() && !out.is_cut()) {
    std::string_view piece = FirstPiece(text);
    int required = 0;
    if (const std::string_view member = InStd(text); !member.empty()) {
      out.append("std::");
      const std::string_view name = FirstToken(member);
      text = From(member, name.size());
      piece = FirstPiece(text);
      required = IsGroup(piece, '<') ? RequiredArguments(name) : 0;
      if (required != 0 && name.starts_with("basic_") &&
          WithoutDefaults(Inside(piece), 1) == "char") {
        out.append(From(name, sizeof "basic"));
        text = From(text, piece.size());
        continue;
      }
      out.append(name);
      if (required == 0) continue;
    }
    const bool is_template = IsGroup(piece, '<');
    if (text.starts_with("[abi:") && text.find(']') != kNone) {
      piece = Before(text, text.find(']') + 1);
    } else if (is_template || IsGroup(piece, '(')) {
      out.append(Before(piece, 1));
      Detail inner = detail;
      if (is_template) --inner.depth;
      if (nesting < kMaxNesting &&
          (is_template ? detail.depth > 0 : detail.has_parameters)) {
        Shorten(WithoutDefaults(Inside(piece), required), inner, nesting + 1,
                out);
      } else if (piece.size() > 2) {
        out.append(detail.elision);
      }
      out.append(From(piece, piece.size() - 1));
    } else {
      out.append(piece);
    }
    text = From(text, piece.size());
  }
}

// Empty if it does not fit.
std::string_view Shortened(std::string_view name, Detail detail,
                           std::span<char> storage) {
  BoundedText out(storage);
  Shorten(name, detail, 0, out);
  return out.is_cut() ? "" : out.view();
}

}  // namespace

std::string_view WithoutReturnType(std::string_view name) {
  size_t start = 0;
  bool is_template = false;
  for (size_t at = 0; at < name.size();) {
    const std::string_view piece = FirstPiece(From(name, at));
    const std::string_view before = Before(name, at);
    if (piece == "<" || piece == "(" || before.ends_with("thunk to ")) break;
    if (piece == "operator" ||
        (piece.starts_with("operator") && !IsInWord(piece.back())))
      return From(name, start);
    if (IsGroup(piece, '(') && !before.ends_with("decltype") &&
        !before.ends_with("decltype "))
      return is_template ? From(name, start) : name;
    at += piece.size();
    is_template = IsGroup(piece, '<');
    if (piece == " ") start = at;
  }
  return name;
}

std::string_view ShortName(std::string_view name, std::span<char> storage) {
  const auto fits = [](std::string_view text) {
    return !text.empty() && text.size() <= kShortNameSize;
  };
  if (fits(name) && name.find("std::") == kNone && name.find("[abi:") == kNone)
    return name;
  std::string_view text = Shortened(name, {kMaxNesting, true}, storage);
  for (const Detail detail : {Detail{kMaxNesting, true},
                              {3, true},
                              {2, true},
                              {1, true},
                              {0, true},
                              {1, false},
                              {0, false}}) {
    if (fits(text)) return text;
    text = Shortened(WithoutReturnType(name), detail, storage);
  }
  if (text.empty()) return name;
  // A name from another language may have a path or a line after it.
  if (text.find('/') != kNone) return text;
  constexpr std::string_view kCut = "...";
  size_t cut = 0;
  while (text.size() - cut + (cut != 0 ? kCut.size() : 0) > kShortNameSize) {
    const size_t scope = FindOutside(From(text, cut + 1), "::");
    if (scope == kNone) break;
    cut += scope + 1;
  }
  if (cut <= kCut.size()) return text;
  std::ranges::copy(kCut, &storage[cut - kCut.size()]);
  return From(text, cut - kCut.size());
}

std::string_view BareName(std::string_view name, std::span<char> storage) {
  for (const std::string_view suffix : {" [clone ", " (."})
    name = Before(name, name.find(suffix));
  for (const std::string_view suffix :
       {".cold", ".constprop", ".isra", ".llvm", ".lto_priv", ".part"})
    name = Before(name, name.find(suffix));
  BoundedText out(storage);
  Shorten(WithoutReturnType(name), {0, false, ""}, 0, out);
  return out.view();
}

std::string_view TidyPath(std::string_view path, std::span<char> storage) {
  constexpr std::string_view kWorkingFolder = "/proc/self/cwd/";
  if (path.starts_with(kWorkingFolder))
    path = From(path, kWorkingFolder.size());
  if (path.size() >= storage.size() || path.find("://") != kNone) return path;
  // Each part is kept with a slash after it.
  size_t size = 0;
  if (path.starts_with('/')) storage[size++] = '/';
  size_t fixed = size;
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view part = Before(rest, rest.find('/'));
    rest = From(rest, part.size() + 1);
    if (part == ".." && size > fixed) {
      size = std::string_view(storage.data(), size - 1).rfind('/') + 1;
    } else if (!part.empty() && part != ".") {
      *std::ranges::copy(part, &storage[size]).out = '/';
      size += part.size() + 1;
      if (part == "..") fixed = size;
    }
  }
  return size > 1 ? std::string_view(storage.data(), size - 1) : path;
}

}  // namespace unspool
