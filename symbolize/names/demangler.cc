#include "symbolize/names/demangler.h"

#include <memory>

#include "base/text/demangle.h"
#include "symbolize/names/llvm_demangler.h"
#include "symbolize/names/rust_legacy.h"

namespace unspool::symbolize {
namespace {

// Empty if it fails.
std::string DemangleWhole(std::string_view name) {
  if (std::string rust = DemangleLegacyRust(name); !rust.empty()) return rust;
  if (std::string text = DemangleByLlvm(name); !text.empty()) return text;
  const auto buffer = std::make_unique_for_overwrite<char[]>(kMaxDemangledSize);
  const std::string_view text =
      Demangle(name, {buffer.get(), kMaxDemangledSize});
  return text != name ? std::string(text) : "";
}

}  // namespace

std::string Demangled(const std::string& function) {
  // As in "_Z3foov@plt".
  const std::string_view name =
      std::string_view(function).substr(0, function.find('@'));
  if (!(name.starts_with("_Z") || name.starts_with("_R")) ||
      name.size() > kMaxMangledNameSize)
    return function;
  const std::string text = DemangleWhole(name);
  return text.empty() || text.size() >= kMaxDemangledSize
             ? function
             : text + function.substr(name.size());
}

}  // namespace unspool::symbolize
