#include "profile/collect/clone_suffix.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace unspool::profile {
namespace {

constexpr size_t kMaxSymbolBytes = 512 << 20;

struct Suffix {
  std::string_view word;
  bool needs_number;
};

// Outlined OpenMP regions and the steps of a coroutine are not here, since they
// run apart from their function.
constexpr Suffix kSuffixes[] = {
    // GCC's, from the callers of clone_function_name. Debug info has some
    // without their number. LLVM and BOLT use "cold" too.
    {"cold", false},
    {"part", false},
    {"isra", false},
    {"constprop", false},
    {"localalias", false},
    {"lto_priv", true},
    {"artificial_thunk", true},
    // LLVM's, for ThinLTO, unique internal names, basic block sections,
    // function specialisation, memory profiles, the Attributor and CFI.
    {"llvm", true},
    {"__uniq", true},
    {"__part", true},
    {"eh", false},
    {"specialized", true},
    {"memprof", true},
    {"internalized", false},
    {"cfi", false},
    // BOLT's, for split functions and patched entry points.
    {"warm", false},
    {"org", true},
};

// Empty if there is no dot, or nothing before it.
std::string_view TakeLastWord(std::string_view& name) {
  const size_t dot = name.rfind('.');
  if (dot == 0 || dot == std::string_view::npos) return {};
  const std::string_view word = name.substr(dot + 1);
  name = name.substr(0, dot);
  return word;
}

struct Stripped {
  std::string_view stem;
  bool has_number;
};

std::optional<Stripped> SplitLastSuffix(std::string_view name) {
  std::string_view word = TakeLastWord(name);
  const bool has_number =
      !word.empty() && std::ranges::all_of(word, absl::ascii_isdigit);
  if (has_number) word = TakeLastWord(name);
  const Suffix* suffix = std::ranges::find(kSuffixes, word, &Suffix::word);
  if (suffix == std::end(kSuffixes) || (suffix->needs_number && !has_number))
    return std::nullopt;
  return Stripped{name, has_number};
}

}  // namespace

CloneSuffixStripper::CloneSuffixStripper(const symbolize::ElfFile* file)
    : file_(file),
      has_go_code_(file != nullptr && file->Find(".go.buildinfo") != nullptr),
      budget_(kMaxSymbolBytes, [] { return false; }) {}

// Any language with dots in its names can have a "store.cold". A compiler's
// part has its function beside it in the symbol table.
bool CloneSuffixStripper::IsWholeName(std::string_view name,
                                      std::string_view stem) {
  if (file_ == nullptr || name.starts_with("_Z")) return false;
  const auto [entry, is_new] = is_whole_.try_emplace(std::string(name));
  if (!is_new) return entry->second;
  if (!symbols_) {
    symbols_.emplace().Add(*file_, {&budget_, false});
    symbols_->Sort(budget_);
  }
  return entry->second = symbols_->AddressesOf(stem).empty() &&
                         !symbols_->AddressesOf(name).empty();
}

void CloneSuffixStripper::Strip(symbolize::Place& place) {
  // Go's compiler adds no suffix, and its names can look like any of them.
  if (place.file.ends_with(".go") || (has_go_code_ && place.line == 0)) return;
  std::string_view name = place.function;
  while (const std::optional<Stripped> split = SplitLastSuffix(name)) {
    if (!split->has_number && IsWholeName(name, split->stem)) break;
    name = split->stem;
  }
  place.function.resize(name.size());
}

}  // namespace unspool::profile
